//! One request to one actor.

use std::any::type_name;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};

use super::algebra::Ask;
use super::context::{Context, Waiter};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use super::scope::DeadlineScope;
use crate::actor::{
    Actor, Addr, Destination, Event, Handles, Recipient, Request, would_deadlock_waiting_for,
};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Wait, Waits, short_name};
use crate::scheduler::{ReplyTo, Route, Shared, Signal, TraceEvent, VTable};

impl<A: Actor> Addr<A> {
    /// An ask for the actor's reply to `request`. It has no timeout unless it is given one.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let ask = counter.ask(Get); // nothing is sent yet
    /// counter.send(Add(7));
    /// assert_eq!(ask.wait()?, 7);
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ask<E: Request>(self, request: E) -> impl Ask<Reply = E::Reply>
    where
        A: Handles<E>,
    {
        Call { to: self, request }
    }
}

impl<E: Request> Recipient<E> {
    /// See [`Addr::ask`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ask(self, request: E) -> impl Ask<Reply = E::Reply> {
        Call { to: self, request }
    }
}

/// For generic code that has found out at run time that `E` is a request.
#[cfg(feature = "nats")]
pub fn call<E: Event>(to: impl Destination<E>, request: E) -> impl Ask<Reply = E::Reply> {
    Call { to, request }
}

pub struct Call<D, E> {
    to: D,
    request: E,
}

impl_ask!([D, E] Call<D, E>);

impl<D: Destination<E>, E: Event> Plan for Call<D, E> {
    type Output = E::Reply;
    type Run = Calling<D, E>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let Self { to, request } = self;
        let deadlock = context.waiter.deadlock_with(to.target());
        start_call(to, deadlock, context, |route, reply_to| {
            to.request(route, request, reply_to)
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.to.target())
    }

    fn first_request(&self) -> Option<Addressee> {
        Some(addressee(
            type_name::<E>(),
            self.to.target(),
            self.to.vtable(),
        ))
    }
}

/// Fails with `deadlock` if there is one, and otherwise has `send` send the request.
#[cfg_attr(not(debug_assertions), inline(always))]
fn start_call<D: Destination<E>, E: Event>(
    to: D,
    deadlock: Option<AskError>,
    context: &mut Context<'_>,
    send: impl FnOnce(Route, ReplyTo),
) -> Started<Calling<D, E>> {
    let (leaf, target) = (context.new_leaf(), to.target());
    if let Some(error) = deadlock {
        let addressee = addressee(type_name::<E>(), target, to.vtable());
        return Started::Done(Err(error.of_request(addressee)));
    }
    let mut reply_to = context.path_to(leaf);
    if let Some(scope) = context.deadline {
        reply_to = stamp(scope, reply_to, type_name::<E>(), target, to.vtable());
    }
    let awaited = ManuallyDrop::new(reply_to.clone());
    let sender = context.sender;
    send(Route { target, sender }, reply_to);
    Started::Running(Calling {
        to,
        leaf,
        awaited: Awaited(awaited),
        request: PhantomData,
    })
}

/// A request that `send` gives to one of a group of actors. Errors and diagrams name `stand_in` for it.
pub struct GroupCall<D, E, F> {
    pub stand_in: D,
    /// Whether the group has more actors, which can answer while `stand_in` awaits.
    pub has_others: bool,
    pub request: E,
    pub send: F,
}

impl_ask!([D, E, F] GroupCall<D, E, F>);

impl<D, E, F> Plan for GroupCall<D, E, F>
where
    D: Destination<E>,
    E: Event,
    F: FnOnce(Route, E, ReplyTo) + Send + 'static,
{
    type Output = E::Reply;
    type Run = Calling<D, E>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let deadlock = match context.waiter {
            Waiter::Owner(_) if self.has_others => None,
            waiter => waiter.deadlock_with(self.stand_in.target()),
        };
        start_call(self.stand_in, deadlock, context, |route, reply_to| {
            (self.send)(route, self.request, reply_to)
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.stand_in.target())
    }

    fn first_request(&self) -> Option<Addressee> {
        let to = self.stand_in;
        Some(addressee(type_name::<E>(), to.target(), to.vtable()))
    }
}

#[cold]
fn stamp(
    scope: &DeadlineScope,
    reply_to: ReplyTo,
    request: &'static str,
    target: ActorId,
    vtable: &'static VTable,
) -> ReplyTo {
    scope.stamp(reply_to, move || addressee(request, target, vtable))
}

impl Waiter {
    /// The error, if `target` cannot answer while this waiter waits.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn deadlock_with(self, target: ActorId) -> Option<AskError> {
        let cure = match self {
            Self::Owner(owner) if owner == target => {
                "would deadlock: an async handler awaits its own actor; call the method directly"
            }
            Self::Thread if would_deadlock_waiting_for(target) => {
                "would deadlock: `wait()` blocks the simulator; use `sim.run(ask)`"
            }
            _ => return None,
        };
        Some(AskError::explained(AskErrorKind::WouldDeadlock, cure))
    }
}

pub struct Calling<D, E> {
    to: D,
    leaf: u32,
    awaited: Awaited,
    request: PhantomData<fn(E)>,
}

impl<D: Destination<E>, E> Calling<D, E> {
    #[cold]
    fn addressee(&self) -> Addressee {
        addressee(type_name::<E>(), self.to.target(), self.to.vtable())
    }
}

fn addressee(request: &'static str, target: ActorId, vtable: &VTable) -> Addressee {
    Addressee::new(short_name(request), target, vtable.name())
}

impl Addressee {
    /// `actor` is what the target is called unless it has a name of its own.
    pub(crate) fn new(request: &'static str, target: ActorId, actor: &'static str) -> Self {
        let home = Shared::of(target);
        Self {
            request,
            target,
            actor,
            name: home
                .as_ref()
                .and_then(|(engine, _)| engine.names.label(target)),
            core: home.map(|(_, core)| core),
        }
    }
}

impl<D: Destination<E>, E: Event> Run for Calling<D, E> {
    type Output = E::Reply;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<E::Reply> {
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        self.awaited.arrived();
        let result = signal.take();
        context.observe(|| TraceEvent::Answer {
            from: self.to.target(),
            to: context.sender,
            result: result
                .as_ref()
                .map(|_| type_name::<E::Reply>())
                .map_err(AskError::kind),
        });
        Resumed::Done(result.map_err(|error| error.of_request(self.addressee())))
    }

    fn list_waits(&self, waits: &mut Waits) {
        if self.awaited.0.has_deadline() && waits.wants_names() {
            waits.leaves.push(self.leaf);
            self.awaited.0.name_lacking(self.addressee(), waits);
        } else {
            waits.add(self.leaf, || Wait::Reply(self.addressee()));
        }
    }
}

/// Where the reply will go, until it has come. If the run is dropped before that, the `Reply` reads as closed.
struct Awaited(ManuallyDrop<ReplyTo>);

impl Awaited {
    /// Keeps the dropping of the shared variants out of the hot path.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn arrived(&mut self) {
        #[inline(never)]
        fn release(_: ReplyTo) {}

        match mem::take(&mut *self.0) {
            job @ ReplyTo::Job { .. } => mem::forget(job),
            shared => release(shared),
        }
    }
}

impl Drop for Awaited {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if !matches!(*self.0, ReplyTo::Nowhere) {
            mem::take(&mut *self.0).cancel();
        }
    }
}
