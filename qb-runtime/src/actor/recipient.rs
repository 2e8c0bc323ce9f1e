use std::any::type_name;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::addr::Addr;
use super::records;
use super::traits::{Actor, Event, Handles};
use super::value::ActorValue;
use crate::outcome::{ActorId, short_name};
use crate::raw::HasVTable;
use crate::scheduler::{ReplyTo, Route, VTable};

/// The address of any actor that handles `E`. It sends and asks as an [`Addr`] does.
///
/// Hold one wherever a test may want to put a stand-in. Recipients are equal if their actor is the same.
pub struct Recipient<E: 'static> {
    id: ActorId,
    senders: &'static Senders<E>,
}

struct Senders<E> {
    tell: fn(ActorId, E),
    request: fn(Route, E, ReplyTo),
    vtable: &'static VTable,
}

impl<A> Addr<A> {
    /// This address, typed by one event that the actor handles.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let adder: Recipient<Add> = counter.recipient();
    /// adder.send(Add(3));
    /// assert_eq!(counter.ask(Get).wait()?, 3);
    #[doc = end_example!()]
    #[inline]
    pub fn recipient<E: Event>(self) -> Recipient<E>
    where
        A: Actor + Handles<E>,
    {
        let senders = &const {
            Senders {
                tell: records::tell::<A, E>,
                request: records::request::<A, E>,
                vtable: ActorValue::<A>::VTABLE,
            }
        };
        Recipient {
            id: self.id(),
            senders,
        }
    }
}

impl<E> Recipient<E> {
    /// The actor's identity.
    #[inline]
    pub fn id(self) -> ActorId {
        self.id
    }

    /// See [`Addr::send`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send(self, event: E) {
        (self.senders.tell)(self.id, event);
    }
}

/// An [`Addr`] or a [`Recipient`] that takes `E`. It cannot be implemented outside this crate.
pub trait Destination<E>: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    fn target(self) -> ActorId;
    #[doc(hidden)]
    fn vtable(self) -> &'static VTable;
    /// `target` is this destination's id, perhaps marked as counted.
    #[doc(hidden)]
    fn tell(self, target: ActorId, event: E);
    #[doc(hidden)]
    fn request(self, route: Route, event: E, reply: ReplyTo);
}

impl<A: Actor + Handles<E>, E: Event> Destination<E> for Addr<A> {
    #[inline]
    fn target(self) -> ActorId {
        self.id()
    }

    #[inline]
    fn vtable(self) -> &'static VTable {
        ActorValue::<A>::VTABLE
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tell(self, target: ActorId, event: E) {
        records::tell::<A, E>(target, event);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn request(self, route: Route, event: E, reply: ReplyTo) {
        records::request::<A, E>(route, event, reply);
    }
}

impl<E> Destination<E> for Recipient<E> {
    #[inline]
    fn target(self) -> ActorId {
        self.id
    }

    #[inline]
    fn vtable(self) -> &'static VTable {
        self.senders.vtable
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tell(self, target: ActorId, event: E) {
        (self.senders.tell)(target, event);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn request(self, route: Route, event: E, reply: ReplyTo) {
        (self.senders.request)(route, event, reply);
    }
}

impl<A: Actor + Handles<E>, E: Event> From<Addr<A>> for Recipient<E> {
    fn from(addr: Addr<A>) -> Self {
        addr.recipient()
    }
}

impl<E> From<Recipient<E>> for ActorId {
    fn from(recipient: Recipient<E>) -> Self {
        recipient.id
    }
}

impl<E> Clone for Recipient<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Recipient<E> {}

impl<E> PartialEq for Recipient<E> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<E> Eq for Recipient<E> {}

impl<E> Hash for Recipient<E> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<E> fmt::Debug for Recipient<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Recipient<{}>({})",
            short_name(type_name::<E>()),
            self.id
        )
    }
}
