//! One request to one actor.

use std::any::type_name;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};

use super::algebra::Ask;
use super::context::{Context, Waiter};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use super::scope::DeadlineScope;
use crate::actor::{
    Actor, Addr, Event, Handles, Recipient, Request, Target, would_deadlock_waiting_for,
};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Wait, Waits, short_name};
use crate::scheduler::{ReplyTo, Route, Shared, Signal, TraceEvent};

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

/// For any target, and for generic code that has found out at run time that `E` is a request.
#[inline]
pub fn call<E: Event>(to: impl Target<E>, request: E) -> impl Ask<Reply = E::Reply> {
    Call { to, request }
}

pub struct Call<D, E> {
    to: D,
    request: E,
}

impl_ask!([D, E] Call<D, E>);

impl<D: Target<E>, E: Event> Plan for Call<D, E> {
    type Output = E::Reply;
    type Run = Calling<D, E, E::Reply>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let Self { to, request } = self;
        let deadlock = context.waiter.deadlock_with_target(&to);
        start_call(
            to,
            deadlock,
            context,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |to, route, reply_to| D::request(to, route, request, reply_to),
        )
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(D::id(&self.to))
    }

    fn first_request(&self) -> Option<Addressee> {
        Some(addressee(&self.to))
    }

    #[cfg(feature = "store")]
    fn into_request(self, only_a_write: bool) -> Result<super::once::Request<E::Reply>, Self> {
        let durable = D::durable(&self.to).filter(|(_, writes, _)| *writes || !only_a_write);
        let (Some((key, writes, handler)), Some(format)) = (durable, E::WIRE) else {
            return Err(self);
        };
        let json =
            crate::outcome::catch(|| (format.encode)(&self.request).map_err(|why| why.to_string()));
        let wire = crate::actor::WireRequest {
            directory: D::id(&self.to),
            key: key.into(),
            wire: format.name,
            json: json.unwrap_or_else(|panic| Err(panic.to_string())),
            id: None,
            returns_ask_and_writes: writes && handler.returns_ask,
        };
        let (to, send_once, decode) = (self.to, handler.send_once, format.decode_reply);
        Ok(super::once::Request {
            wire,
            is_mapped: false,
            read: Box::new(move |json| {
                Ok(*decode(json)?.downcast().expect("it is this event's reply"))
            }),
            send: Box::new(move |wire, context| {
                let deadlock = context.waiter.deadlock_with_target(&to);
                start_call::<D, E, _>(to.clone(), deadlock, context, |_, route, reply| {
                    send_once(wire, route, reply)
                })
                .wrap(|run| Box::new(run) as _)
            }),
        })
    }
}

/// Fails with `deadlock` if there is one, and otherwise has `send` send the request.
#[cfg_attr(not(debug_assertions), inline(always))]
fn start_call<D: Target<E>, E: Event, T: 'static>(
    to: D,
    deadlock: Option<AskError>,
    context: &mut Context<'_>,
    send: impl FnOnce(&D, Route, ReplyTo),
) -> Started<Calling<D, E, T>> {
    let (leaf, target) = (context.new_leaf(), D::id(&to));
    if let Some(error) = deadlock {
        return Started::Done(Err(error.of_request(addressee(&to))));
    }
    let mut reply_to = context.path_to(leaf);
    if let Some(scope) = context.deadline {
        reply_to = stamp(scope, reply_to, to.clone());
    }
    let awaited = ManuallyDrop::new(reply_to.clone());
    let sender = context.sender;
    send(&to, Route { target, sender }, reply_to);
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
    D: Target<E>,
    E: Event,
    F: FnOnce(Route, E, ReplyTo) + Send + 'static,
{
    type Output = E::Reply;
    type Run = Calling<D, E, E::Reply>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let deadlock = match context.waiter {
            Waiter::Owner(_) if self.has_others => None,
            waiter => waiter.deadlock_with(D::id(&self.stand_in)),
        };
        start_call(self.stand_in, deadlock, context, |_, route, reply_to| {
            (self.send)(route, self.request, reply_to)
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(D::id(&self.stand_in))
    }

    fn first_request(&self) -> Option<Addressee> {
        Some(addressee(&self.stand_in))
    }
}

#[cold]
fn stamp<E>(scope: &DeadlineScope, reply_to: ReplyTo, to: impl Target<E>) -> ReplyTo {
    scope.stamp(reply_to, &|| {
        let to = to.clone();
        Box::new(move || addressee(&to))
    })
}

impl Waiter {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deadlock_with_target<D: Target<E>, E>(self, to: &D) -> Option<AskError> {
        let waiter = match self {
            Self::Owner(owner) if D::is(to, owner) => Self::Owner(D::id(to)),
            waiter => waiter,
        };
        waiter.deadlock_with(D::id(to))
    }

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
        Some(AskError::explained(AskErrorKind::WouldDeadlock, cure).without_effect())
    }
}

/// `T` is the reply, or its JSON.
pub struct Calling<D, E, T> {
    to: D,
    leaf: u32,
    awaited: Awaited,
    request: PhantomData<fn(E) -> T>,
}

#[cold]
fn addressee<D: Target<E>, E>(to: &D) -> Addressee {
    let mut addressee = Addressee::new(
        short_name(type_name::<E>()),
        D::id(to),
        D::vtable(to).name(),
    );
    addressee.name = D::name(to, addressee.name);
    addressee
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

impl<D: Target<E>, E: Event, T: 'static> Run for Calling<D, E, T> {
    type Output = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        self.awaited.arrived();
        let result = signal.take();
        context.observe(|| TraceEvent::Answer {
            from: D::id(&self.to),
            name: addressee(&self.to).name,
            to: context.sender,
            result: result
                .as_ref()
                .map(|_| type_name::<E::Reply>())
                .map_err(AskError::kind),
        });
        Resumed::Done(result.map_err(|error| error.of_request(addressee(&self.to))))
    }

    fn list_waits(&self, waits: &mut Waits) {
        if self.awaited.0.has_deadline() && waits.wants_names() {
            waits.leaves.push(self.leaf);
            self.awaited.0.name_lacking(addressee(&self.to), waits);
        } else {
            waits.add(self.leaf, || Wait::Reply(addressee(&self.to)));
        }
    }
}

/// Where the reply will go, until it has come. If the run is dropped before that, the `Reply` reads as closed.
pub(super) struct Awaited(pub ManuallyDrop<ReplyTo>);

impl Awaited {
    /// Keeps the dropping of the shared variants out of the hot path.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn arrived(&mut self) {
        #[inline(never)]
        fn release(_: ReplyTo) {}

        if matches!(*self.0, ReplyTo::Job { .. }) {
            self.0 = ManuallyDrop::new(ReplyTo::Nowhere);
        } else {
            release(mem::take(&mut *self.0));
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
