//! What the scheduler knows about the value in a slot without naming its type.

use std::any::{Any, TypeId, type_name};
use std::hash::BuildHasher;
use std::mem::Discriminant;
use std::panic::RefUnwindSafe;

use rustc_hash::FxBuildHasher;

use crate::outcome::{ActorId, Exit, Waits, short_name};
use crate::scheduler::core::Core;
use crate::scheduler::message::protocol::PooledRecord;
use crate::scheduler::message::reply_to::{ReplyTo, Signal};
use crate::scheduler::slots::slot::CoreSlot;
use crate::sys::Time;

/// Everything that a core owns lives in a slot, so all of it has an id and can end with its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Actor,
    /// Counted and addressed as an actor, but owned and driven by its ask.
    Aggregator,
    Ask,
    Timer,
    /// A timer of the runtime's own, which `Stats::timers` leaves out.
    Check,
    /// Represents a child, which may be on another core, in its parent's list.
    RemoteChild,
    /// A future from `spawn_task_on`.
    Task,
    /// Anything that is not counted.
    Other,
}

impl Role {
    pub const COUNT: usize = Self::Other as usize + 1;
}

pub type Hook = fn(&Core, ActorId, &CoreSlot);

pub type Handler<E> = fn(ActorId, &CoreSlot, E, ReplyTo);

/// A `Handler` of any event.
pub type AnyHandler = &'static (dyn Any + Sync + RefUnwindSafe);

pub struct VTable {
    pub role: Role,
    pub type_name: fn() -> &'static str,
    pub actor: Option<ActorHooks>,
    /// The deadline given to `Core::arm` has passed.
    pub due: fn(&Core, ActorId, &CoreSlot, Time),
    /// After `Core::fire`: the entry's owner is free to be called.
    pub fire: Hook,
    /// A reply or a wake-up has come for an ask.
    pub signal: fn(&Core, ActorId, &CoreSlot, Signal<'_>),
    /// Something that is not an actor was told to end as if it were one.
    pub abort: fn(&CoreSlot, &Exit),
    /// Lists what an ask waits for.
    pub list_waits: fn(&CoreSlot, &mut Waits),
    /// The number of running asks that this entry's events began has changed by so much.
    pub count_ask: fn(&Core, ActorId, i32),
    /// What cannot go on until an ask has ended, if that is known.
    pub dependent: fn(&CoreSlot) -> Option<Dependent>,
}

pub enum Dependent {
    /// An async handler of this actor awaits the ask.
    Actor(ActorId),
    /// The ask's result is the answer to this request.
    Request(ReplyTo),
}

pub struct ActorHooks {
    pub name: Option<&'static str>,
    pub capacity: Option<usize>,
    pub start: Option<fn(ActorId, &CoreSlot)>,
    pub stop: Option<fn(ActorId, &CoreSlot, &Exit)>,
    pub tick: Option<fn(ActorId, &CoreSlot)>,
    pub unhandled: fn(ActorId, &CoreSlot, PooledRecord),
    pub variant: fn(&CoreSlot) -> Variant,
    pub handler: fn(TypeId) -> Option<AnyHandler>,
}

impl VTable {
    /// Outside `of`, so that its closures are compiled once and not for each type.
    const INERT: Self = Self {
        role: Role::Other,
        type_name: type_name::<()>,
        actor: None,
        due: |_, _, _, _| (),
        fire: |_, _, _| (),
        signal: |_, _, _, _| (),
        abort: |_, _| (),
        list_waits: |_, _| (),
        count_ask: |_, _, _| (),
        dependent: |_| None,
    };

    /// A vtable whose hooks do nothing.
    pub const fn of<T>(role: Role) -> Self {
        Self {
            role,
            type_name: type_name::<T>,
            ..Self::INERT
        }
    }

    pub fn name(&self) -> &'static str {
        self.actor
            .as_ref()
            .and_then(|actor| actor.name)
            .unwrap_or_else(|| short_name((self.type_name)()))
    }

    pub fn handles(&self, event: TypeId) -> bool {
        self.any_handler(event).is_some()
    }

    pub fn handler<E: 'static>(&self) -> Option<Handler<E>> {
        let handler: &dyn Any = self.any_handler(TypeId::of::<E>())?;
        handler.downcast_ref().copied()
    }

    fn any_handler(&self, event: TypeId) -> Option<AnyHandler> {
        (self.actor.as_ref()?.handler)(event)
    }
}

/// Which variant an actor's state field holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant(u64);

impl Variant {
    /// For an actor without states.
    pub const NONE: Self = Self(0);

    /// A discriminant hashes as one integer, and this hash of one integer is one to one.
    pub fn of<T>(discriminant: Discriminant<T>) -> Self {
        Self(FxBuildHasher.hash_one(discriminant))
    }
}
