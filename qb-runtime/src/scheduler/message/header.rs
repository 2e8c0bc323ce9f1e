//! What every record carries beside its payload: its route, and facts about its type.

use std::any::type_name;

use crate::outcome::{ActorId, short_name};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Route {
    pub target: ActorId,
    pub sender: Option<ActorId>,
}

impl Route {
    /// From the runtime itself.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn to(target: ActorId) -> Self {
        Self {
            target,
            sender: None,
        }
    }
}

/// Decides what happens to a record whose target cannot take it at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A user's event or request. It waits its turn and counts against the actor's capacity.
    Event,
    /// Something from the runtime that needs the actor. It waits its turn and is never refused for want of room.
    Notice,
    /// A notice that also cancels a backoff.
    Stop,
    /// A reply or a wake-up for an ask. It needs no actor, so it never waits.
    Signal,
    /// Work for the core, whatever the state of the target.
    Control,
}

pub struct Info {
    pub class: Class,
    /// One of several clones of an event, each for an actor of its own.
    pub is_copy: bool,
    /// It is known that its handler changes nothing.
    pub is_read: bool,
    /// Of the event itself, even if the record holds it in a box.
    pub event_bytes: usize,
    event: Option<fn() -> &'static str>,
    actor: Option<fn() -> &'static str>,
}

impl Info {
    pub const NO_EVENT: &'static Self = &Self::unnamed(Class::Notice);

    pub const fn of<E>(class: Class) -> Self {
        Self {
            event_bytes: size_of::<E>(),
            event: Some(type_name::<E>),
            ..Self::unnamed(class)
        }
    }

    /// An event whose sender knows that its target is an `A`.
    pub const fn addressed<A, E>() -> Self {
        Self {
            actor: Some(type_name::<A>),
            ..Self::of::<E>(Class::Event)
        }
    }

    pub const fn as_copy(&self) -> Self {
        Self {
            is_copy: true,
            ..*self
        }
    }

    pub const fn as_read(&self) -> Self {
        Self {
            is_read: true,
            ..*self
        }
    }

    /// For a record that carries no event.
    pub const fn unnamed(class: Class) -> Self {
        Self {
            class,
            is_copy: false,
            is_read: false,
            event_bytes: 0,
            event: None,
            actor: None,
        }
    }

    pub fn has_event(&self) -> bool {
        self.event.is_some()
    }

    pub fn actor(&self) -> Option<&'static str> {
        self.actor.map(|name| short_name(name()))
    }

    pub fn has_event_of(&self, other: &Self) -> bool {
        self.event.map(|name| name()) == other.event.map(|name| name())
    }

    pub fn event(&self) -> Option<&'static str> {
        self.event.map(|name| short_name(name()))
    }
}
