use std::any::type_name;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use super::ctx::Ctx;
use super::records;
use super::traits::{Event, Handles};
use crate::outcome::{ActorId, short_name};
use crate::scheduler;
use crate::scheduler::{Dynamic, send};

/// The address of an actor of type `A`.
///
/// It is a plain integer that works from any thread, from the moment it is returned. It does not keep the actor
/// alive, and it never reaches another one.
///
/// # Example
#[doc = with_counter!()]
/// let address: Addr<Counter> = counter;
/// std::thread::spawn(move || address.send(Add(2))).join().unwrap();
/// assert_eq!(address.ask(Get).wait()?, 2);
#[doc = end_example!()]
pub struct Addr<A> {
    id: ActorId,
    actor: PhantomData<fn(A) -> A>,
}

impl<A> Addr<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId) -> Self {
        Self {
            id,
            actor: PhantomData,
        }
    }

    /// The actor's identity, without its type.
    #[inline]
    pub fn id(self) -> ActorId {
        self.id
    }

    /// Sends an event. It never blocks; an event that cannot be handled becomes a [`DeadLetter`](crate::DeadLetter).
    ///
    /// The reply to a request that is sent this way is dropped.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.send(Add(40));
    /// counter.send(Add(2));
    /// assert_eq!(counter.ask(Get).wait()?, 42);
    #[doc = end_example!()]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send<E: Event>(self, event: E)
    where
        A: Handles<E>,
    {
        (const { records::teller::<A, E>() })(self.id, event);
    }

    /// Stops the actor once it has handled what this sender already sent.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.send(Add(1));
    /// counter.stop();
    /// assert_eq!(counter.stopped().wait()?, qb_runtime::Exit::Stopped);
    /// assert_eq!(engine.stats().handled(), 1);
    #[doc = end_example!()]
    pub fn stop(self) {
        scheduler::stop(self.id);
    }

    /// Stops the actor ahead of its waiting events, and cancels its async handler. `on_stop` still runs.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// counter.kill();
    /// assert_eq!(counter.stopped().wait()?, qb_runtime::Exit::Killed);
    #[doc = end_example!()]
    pub fn kill(self) {
        scheduler::kill(self.id);
    }
}

impl ActorId {
    /// Sends an event through the actor's dispatch table. If it has no handler for it, its `#[on_unhandled]` gets it.
    pub fn send_dyn<E: Event>(self, event: E) {
        send(self, Dynamic::new(event));
    }
}

impl<A> Clone for Addr<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Addr<A> {}

impl<A> PartialEq for Addr<A> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<A> Eq for Addr<A> {}

impl<A> Hash for Addr<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl<A> fmt::Debug for Addr<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Addr<{}>({})", short_name(type_name::<A>()), self.id)
    }
}

impl<A> From<Addr<A>> for ActorId {
    fn from(addr: Addr<A>) -> Self {
        addr.id
    }
}

impl<A> Ctx<A> {
    /// This actor's address.
    #[inline]
    pub fn addr(&self) -> Addr<A> {
        Addr::new(self.id())
    }
}

impl<A> fmt::Debug for Ctx<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ctx").field(&self.addr()).finish()
    }
}
