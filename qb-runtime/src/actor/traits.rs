use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, mem};

use super::persistence::{DurableHandler, Persistence, WireFormat};
use super::transaction::call_in_transaction;
use super::turn::Turn;
use super::unhandled::Unhandled;
use super::value::{borrow_actor, call_actor};
use crate::outcome::{ActorId, ChildFailed, Exit, Terminated, short_name};
use crate::scheduler::{AnyHandler, CoreSlot, HAS_FAST_PATHS, Handler, ReplyTo, Variant};

/// Something that can be sent to an actor. `#[event]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    label = "no `#[event]` on this type",
    note = "put `#[event]` on the definition of `{Self}`"
)]
pub trait Event: Sized + Send + 'static {
    /// What an ask gets back: the `T` of `#[event(reply = T)]`, or else [`NoReply`].
    type Reply: Send + 'static;

    #[doc(hidden)]
    const WIRE: Option<WireFormat<Self>> = None;
}

/// An event that can be asked. `#[event(reply = T)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no reply, so it cannot be asked",
    label = "a plain event",
    note = "use `send`, or declare the reply with `#[event(reply = T)]`"
)]
pub trait Request: Event {}

/// The reply type of an event that is not a request. It has no values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    any(feature = "nats", feature = "store"),
    derive(serde::Serialize, serde::Deserialize)
)]
pub enum NoReply {}

/// Sharing an event saves cloning it, as for a topic with many subscribers. Its handler takes the `Arc<E>`.
#[diagnostic::do_not_recommend]
impl<E: Event + Sync> Event for Arc<E> {
    type Reply = E::Reply;
}

#[diagnostic::do_not_recommend]
impl<E: Request + Sync> Request for Arc<E> {}

impl Event for Terminated {
    type Reply = NoReply;
}

impl Event for ChildFailed {
    type Reply = NoReply;
}

/// A type that can be spawned. `#[actor]`, on the struct and on its `impl` block, implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an actor",
    label = "not an actor",
    note = "put `#[actor]` on the struct and on its `impl` block",
    note = "`spawn` takes the actor itself; `spawn_on` and `supervise` take a closure that builds it"
)]
pub trait Actor: Handlers {
    /// What logs and errors call it, in place of the type's name.
    const NAME: Option<&'static str> = None;
    /// How many events may wait for it. `None` is no limit.
    const CAPACITY: Option<usize> = None;
}

// A block implements only `Handlers`, so that a second block for one actor is one conflict.
#[diagnostic::do_not_recommend]
impl<A: Handlers> Actor for A {
    const NAME: Option<&'static str> = A::DECLARED.0;
    const CAPACITY: Option<usize> = A::DECLARED.1;
}

type Hook<A> = fn(&mut A, &mut Turn<A, NoReply>);
type StopHook<A> = fn(&mut A, &Exit, &mut Turn<A, NoReply>);
type UnhandledHook<A> = fn(&mut A, Unhandled, &mut Turn<A, NoReply>);

/// What `#[actor]` on an `impl` block says of the actor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[actor]` impl block",
    label = "`#[actor]` is on the type, but not on an `impl` block",
    note = "put `#[actor]` on one `impl {Self}` block, even an empty one"
)]
pub trait Handlers: Sized + 'static {
    /// The dispatch table: one entry per event that the actor handles.
    const EVENTS: &'static [EventEntry<Self>];
    /// The name and the capacity from the `#[actor]` on the type.
    #[doc(hidden)]
    const DECLARED: (Option<&'static str>, Option<usize>);
    #[doc(hidden)]
    const ON_START: Option<Hook<Self>> = None;
    #[doc(hidden)]
    const ON_STOP: Option<StopHook<Self>> = None;
    #[doc(hidden)]
    const ON_TICK: Option<Hook<Self>> = None;
    #[doc(hidden)]
    const ON_UNHANDLED: Option<UnhandledHook<Self>> = None;

    #[doc(hidden)]
    const PERSISTENCE: Option<Persistence<Self>> = None;

    #[doc(hidden)]
    fn variant(&self) -> Variant {
        Variant::NONE
    }
}

/// The actor has a handler for `E`. `#[actor]` on an `impl` block implements it for each `#[on]` method.
#[diagnostic::on_unimplemented(
    message = "the actor `{Self}` does not handle `{E}`",
    label = "no `#[on]` method takes `{E}`",
    note = "add a method `#[on] fn name(&mut self, event: {E})` to the `#[actor]` impl block of `{Self}`"
)]
pub trait Handles<E>: Handlers {
    /// `ByAsk` if a handler's signature says that it returns an ask.
    #[doc(hidden)]
    type Answer;
    /// Whether a handler takes `&mut self`.
    #[doc(hidden)]
    const WRITES: bool = true;
    #[doc(hidden)]
    const DURABLE: Option<DurableHandler<E>> = None;

    #[doc(hidden)]
    const BUILT_IN: Option<super::BuiltInHandler<E>> = None;

    // With the bound on the trait, a handler for a type that is no event would get a second error.
    #[doc(hidden)]
    fn handle(&mut self, event: E, turn: &mut Turn<Self, E::Reply>)
    where
        E: Event;
}

/// A `Handles::Answer`.
pub enum AtOnce {}

/// A `Handles::Answer`.
pub enum ByAsk {}

/// One row of an actor's dispatch table, `EVENTS`.
pub struct EventEntry<A> {
    pub(super) event: TypeId,
    pub(super) handler: AnyHandler,
    name: fn() -> &'static str,
    actor: PhantomData<fn() -> A>,
}

impl<A> EventEntry<A> {
    #[doc(hidden)]
    pub const fn of<E: Event>() -> Self
    where
        A: Handles<E>,
    {
        Self {
            event: TypeId::of::<E>(),
            handler: const { &handler_of::<A, E>() },
            name: type_name::<E>,
            actor: PhantomData,
        }
    }

    /// The name of the event's type.
    pub fn name(&self) -> &'static str {
        short_name((self.name)())
    }
}

// A debug build pays for each function and closure below once per handler, even in a branch that is never taken. So the
// choice between them is made in a constant, which names only the one that is chosen.

pub const fn handler_of<A: Handles<E>, E: Event>() -> Handler<E> {
    if let Some(built_in) = A::BUILT_IN {
        built_in.handle
    } else if A::PERSISTENCE.is_some() {
        call_durable_handler::<A, E>
    } else {
        call_handler::<A, E>
    }
}

/// The same for an event that was sent and not asked.
pub const fn unasked_handler_of<A: Handles<E>, E: Event>() -> Handler<E> {
    if HAS_FAST_PATHS && A::PERSISTENCE.is_none() {
        call_unasked_handler::<A, E>
    } else {
        handler_of::<A, E>()
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn call_handler<A: Handles<E>, E: Event>(id: ActorId, slot: &CoreSlot, event: E, reply: ReplyTo) {
    let mut turn = Turn::new(id, reply);
    borrow_actor::<A>(slot).0.handle(event, &mut turn);
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn call_unasked_handler<A: Handles<E>, E: Event>(
    id: ActorId,
    slot: &CoreSlot,
    event: E,
    nowhere: ReplyTo,
) {
    mem::forget(nowhere);
    borrow_actor::<A>(slot)
        .0
        .handle(event, &mut Turn::unasked(id));
}

fn call_durable_handler<A: Handles<E>, E: Event>(
    id: ActorId,
    slot: &CoreSlot,
    event: E,
    reply: ReplyTo,
) {
    call_in_transaction(id, slot, reply, |actor: &mut A, turn| {
        handle_unless_forgetting(actor, event, turn)
    });
}

pub fn handle_unless_forgetting<A: Handles<E>, E: Event>(
    actor: &mut A,
    event: E,
    turn: &mut Turn<A, E::Reply>,
) {
    // Only a plain constant keeps the compiler from making this branch for the actors that never take it.
    if const { is_forgetting_of::<A>().is_some() }
        && let Some(is_forgetting) = is_forgetting_of::<A>()
        && is_forgetting(turn.ctx().id())
    {
        return turn.leave_to_successor(event, is_forgetting);
    }
    actor.handle(event, turn);
}

const fn is_forgetting_of<A: Handlers>() -> Option<fn(ActorId) -> bool> {
    match A::PERSISTENCE {
        Some(persistence) => persistence.is_forgetting,
        None => None,
    }
}

pub fn call_hook<A: Handlers>(
    id: ActorId,
    slot: &CoreSlot,
    hook: impl FnOnce(&mut A, &mut Turn<A, NoReply>),
) {
    if const { A::PERSISTENCE.is_some() } {
        call_in_transaction(id, slot, ReplyTo::Nowhere, hook);
    } else {
        call_actor(id, slot, ReplyTo::Nowhere, hook);
    }
}

impl<A> fmt::Debug for EventEntry<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventEntry").field(&self.name()).finish()
    }
}
