//! The records of sends and asks whose sender knows the actor's type.

use std::marker::PhantomData;

use super::{Event, Handles, call_actor};
use crate::outcome::ActorId;
use crate::raw::{Payload, is_inline};
use crate::scheduler::{
    Core, Current, Info, Promise, Refusal, ReturnPath, Route, Slot, Wire, post, post_from,
};

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn tell<A: Handles<E>, E: Event>(target: ActorId, event: E) {
    if const { is_inline::<E>() } {
        post(target, Tell::<A, E>(event, PhantomData));
    } else {
        // Boxed at once, because an unoptimised build copies a value on the stack at every call.
        post(target, BoxedTell::<A, E>(Box::new(event), PhantomData));
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn request<A: Handles<E>, E: Event>(route: Route, event: E, reply: ReturnPath) {
    let request = Asked::<A, E> {
        event,
        reply: Promise::new(reply),
        actor: PhantomData,
    };
    Current::with(|core| post_from(core, route, request));
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn handle<A: Handles<E>, E: Event>(
    core: &Core,
    id: ActorId,
    slot: &Slot,
    event: E,
    reply: ReturnPath,
) {
    core.port.vitals.handled.add(1);
    call_actor(id, slot, reply, |actor: &mut A, turn| {
        actor.handle(event, turn)
    });
}

struct Tell<A, E>(E, PhantomData<fn() -> A>);

impl<A: Handles<E>, E: Event> Payload<Wire> for Tell<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        handle::<A, E>(core, route.target, slot, self.0, ReturnPath::Nowhere);
    }

    fn refuse(self, route: Route, why: &Refusal) {
        why.dead_letter(route, Self::INFO, Box::new(self.0));
    }
}

struct BoxedTell<A, E>(Box<E>, PhantomData<fn() -> A>);

impl<A: Handles<E>, E: Event> Payload<Wire> for BoxedTell<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        handle::<A, E>(core, route.target, slot, *self.0, ReturnPath::Nowhere);
    }

    fn refuse(self, route: Route, why: &Refusal) {
        why.dead_letter(route, Self::INFO, self.0);
    }
}

struct Asked<A, E> {
    event: E,
    reply: Promise,
    actor: PhantomData<fn() -> A>,
}

impl<A: Handles<E>, E: Event> Payload<Wire> for Asked<A, E> {
    const INFO: &'static Info = &Info::addressed::<A, E>();

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        handle::<A, E>(core, route.target, slot, self.event, self.reply.into_path());
    }

    fn refuse(self, route: Route, why: &Refusal) {
        why.dead_letter(route, Self::INFO, Box::new(self.event));
        self.reply.into_path().fail(why.ask_error());
    }
}
