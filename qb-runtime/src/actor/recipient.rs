use std::any::type_name;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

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

pub struct Senders<E> {
    pub tell: fn(ActorId, E),
    pub request: fn(Route, E, ReplyTo),
    pub vtable: &'static VTable,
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
                tell: records::teller::<A, E>(),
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
    pub(crate) fn new(id: ActorId, senders: &'static Senders<E>) -> Self {
        Self { id, senders }
    }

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

/// An [`Addr`], a [`Recipient`] or an [`Entity`](crate::Entity) that takes `E`. It cannot be implemented outside this crate.
// The functions take no `self`, so that they hide no call.
pub trait Target<E>: Clone + Send + Sync + 'static {
    /// Where its records go.
    #[doc(hidden)]
    fn id(this: &Self) -> ActorId;
    #[doc(hidden)]
    fn vtable(this: &Self) -> &'static VTable;
    /// `id` is this target's, perhaps marked as counted.
    #[doc(hidden)]
    fn tell(this: &Self, id: ActorId, event: E);
    #[doc(hidden)]
    fn request(this: &Self, route: Route, event: E, reply: ReplyTo);

    /// Whether its events go to this actor, which is on the calling thread's core.
    #[doc(hidden)]
    #[inline]
    fn is(this: &Self, actor: ActorId) -> bool {
        Self::id(this) == actor
    }

    /// For a durable entity: its key, whether `E` is a write, and its handler.
    #[doc(hidden)]
    fn durable(_this: &Self) -> Option<(&str, bool, super::DurableHandler<E>)> {
        None
    }

    /// What errors call it, given the name under its id.
    #[doc(hidden)]
    fn name(_this: &Self, label: Option<Arc<str>>) -> Option<Arc<str>> {
        label
    }
}

impl<A: Actor + Handles<E>, E: Event> Target<E> for Addr<A> {
    #[inline]
    fn id(this: &Self) -> ActorId {
        this.id()
    }

    #[inline]
    fn vtable(_: &Self) -> &'static VTable {
        ActorValue::<A>::VTABLE
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tell(_: &Self, id: ActorId, event: E) {
        (const { records::teller::<A, E>() })(id, event);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn request(_: &Self, route: Route, event: E, reply: ReplyTo) {
        records::request::<A, E>(route, event, reply);
    }
}

impl<E> Target<E> for Recipient<E> {
    #[inline]
    fn id(this: &Self) -> ActorId {
        this.id
    }

    #[inline]
    fn vtable(this: &Self) -> &'static VTable {
        this.senders.vtable
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tell(this: &Self, id: ActorId, event: E) {
        (this.senders.tell)(id, event);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn request(this: &Self, route: Route, event: E, reply: ReplyTo) {
        (this.senders.request)(route, event, reply);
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
