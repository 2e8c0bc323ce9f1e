//! The records of sends and asks whose sender knows the actor's type.

use std::marker::PhantomData;

use super::persistence::Order;
use super::traits::{Event, Handles, handler_of, unasked_handler_of};
use crate::outcome::{ActorId, DeadLetterReason};
use crate::raw::{Payload, is_inline};
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Dynamic, Info, Promise, Rejection, ReplyTo, Route, send,
    send_from,
};

/// The function that sends an `E` to an `A`. As with `handler_of`, call it in a constant.
pub const fn teller<A: Handles<E>, E: Event>() -> fn(ActorId, E) {
    if A::DURABLE.is_some() {
        tell_durable::<A, E>
    } else if is_inline::<E>() {
        tell::<A, E>
    } else {
        tell_boxed::<A, E>
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn tell<A: Handles<E>, E: Event>(target: ActorId, event: E) {
    send(target, Tell::<A, E>(event, PhantomData));
}

fn tell_durable<A: Handles<E>, E: Event>(target: ActorId, event: E) {
    let sender = Current::with(|core| core?.turn().actor());
    request::<A, E>(Route { target, sender }, event, ReplyTo::Nowhere);
}

/// See `DurableHandler::divert`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn divert<A: Handles<E>, E>(
    route: Route,
    key: Option<&[u8]>,
    event: E,
    reply: ReplyTo,
) -> Option<(E, ReplyTo)> {
    match A::DURABLE {
        Some(handler) => (handler.divert)(route, key, event, reply),
        None => Some((event, reply)),
    }
}

/// Boxes at once, because an unoptimised build copies a value on the stack at every call.
#[inline]
fn tell_boxed<A: Handles<E>, E: Event>(target: ActorId, event: E) {
    send(target, BoxedTell::<A, E>(Box::new(event), PhantomData));
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn request<A: Handles<E>, E: Event>(route: Route, event: E, reply: ReplyTo) {
    let Some((event, reply)) = divert::<A, E>(route, None, event, reply) else {
        return;
    };
    let request = request_record::<A, E>(event, reply);
    Current::with(
        #[cfg_attr(not(debug_assertions), inline(always))]
        |core| send_from(core, route, request),
    );
}

/// The record of a send or an ask, which can be taken apart again.
pub trait EventRecord: Payload<CoreProtocol> {
    type Actor: Handles<Self::Event>;
    type Event: Event;

    fn into_parts(self) -> (Self::Event, Promise, Option<Box<Order>>);

    fn event(&self) -> &Self::Event;

    fn asker(&mut self) -> ReplyTo {
        match Self::ASKER {
            Some(asker) => asker(self),
            None => ReplyTo::Nowhere,
        }
    }
}

/// An event that any actor of the type can take.
#[inline]
pub fn tell_record<A: Handles<E>, E: Event>(event: E) -> impl EventRecord {
    Tell::<A, E>(event, PhantomData)
}

/// A request that any actor of the type can take.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn request_record<A: Handles<E>, E: Event>(event: E, reply: ReplyTo) -> impl EventRecord {
    Asked::<A, E> {
        event,
        reply: Promise::new(reply),
        actor: PhantomData,
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn handle<A: Handles<E>, E: Event>(
    core: &Core,
    id: ActorId,
    slot: &CoreSlot,
    event: E,
    reply: ReplyTo,
) {
    core.port().metrics.handled.add(1);
    (const { handler_of::<A, E>() })(id, slot, event, reply);
}

struct Tell<A, E>(E, PhantomData<fn() -> A>);

impl<A: Handles<E>, E: Event> Payload<CoreProtocol> for Tell<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        core.port().metrics.handled.add(1);
        (const { unasked_handler_of::<A, E>() })(route.target, slot, self.0, ReplyTo::Nowhere);
    }

    fn reject(self, route: Route, why: &Rejection) {
        if const { A::DURABLE.is_some() } && why.is_moved() {
            return Dynamic::new(self.0).reject(route, why);
        }
        why.dead_letter(route, Self::INFO, Box::new(self.0));
    }
}

impl<A: Handles<E>, E: Event> EventRecord for Tell<A, E> {
    type Actor = A;
    type Event = E;

    fn into_parts(self) -> (E, Promise, Option<Box<Order>>) {
        (self.0, Promise::default(), None)
    }

    fn event(&self) -> &E {
        &self.0
    }
}

struct BoxedTell<A, E>(Box<E>, PhantomData<fn() -> A>);

impl<A: Handles<E>, E: Event> Payload<CoreProtocol> for BoxedTell<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        handle::<A, E>(core, route.target, slot, *self.0, ReplyTo::Nowhere);
    }

    fn reject(self, route: Route, why: &Rejection) {
        why.dead_letter(route, Self::INFO, self.0);
    }
}

struct Asked<A, E> {
    event: E,
    reply: Promise,
    actor: PhantomData<fn() -> A>,
}

impl<A: Handles<E>, E: Event> EventRecord for Asked<A, E> {
    type Actor = A;
    type Event = E;

    fn into_parts(self) -> (E, Promise, Option<Box<Order>>) {
        (self.event, self.reply, None)
    }

    fn event(&self) -> &E {
        &self.event
    }
}

impl<A: Handles<E>, E: Event> Asked<A, E> {
    #[cold]
    #[inline(never)]
    fn expire(self, route: Route) {
        self.reject(route, &Rejection::because(DeadLetterReason::Expired));
    }
}

impl<A: Handles<E>, E: Event> Payload<CoreProtocol> for Asked<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.reply.reply_to().clone());

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        if self.reply.is_expired() {
            return self.expire(route);
        }
        handle::<A, E>(
            core,
            route.target,
            slot,
            self.event,
            self.reply.into_reply_to(),
        );
    }

    fn reject(self, route: Route, why: &Rejection) {
        if const { A::DURABLE.is_some() } && why.is_moved() {
            let Self { event, reply, .. } = self;
            return Dynamic { event, reply }.reject(route, why);
        }
        why.dead_letter(route, Self::INFO, Box::new(self.event));
        why.fail_ask(self.reply);
    }
}
