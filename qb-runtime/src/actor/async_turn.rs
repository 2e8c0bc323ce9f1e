//! A turn that goes on as a task.

use super::traits::Handlers;
use super::transaction::poll_in_transaction;
use super::turn::Turn;
use super::value::ActorValue;
use crate::outcome::ActorId;
use crate::raw::{Pooled, PooledFuture};
use crate::scheduler::{Core, Current};

impl<A, T> Turn<A, T> {
    /// Goes on as a task that owns the actor. It is first polled once this turn has let go of it.
    #[inline]
    pub fn run_async<F: Future<Output = ()> + 'static>(
        &mut self,
        start: impl FnOnce(Owned<A>, Self) -> F,
    ) where
        A: Handlers,
        T: 'static,
    {
        let id = self.ctx().id();
        let start = || start(Owned { id, value: None }, Self::new(id, self.take_reply()));
        let task = if const { A::PERSISTENCE.is_some() } {
            PooledFuture::with(|| poll_in_transaction(id, start()))
        } else {
            PooledFuture::with(start)
        };
        Core::running(|core| core.begin_task(id, task));
    }
}

/// The actor, out of its slot for the length of an async handler.
pub struct Owned<A: 'static> {
    id: ActorId,
    value: Option<Pooled<ActorValue<A>>>,
}

impl<A> Owned<A> {
    /// Takes the actor out of its slot. A task calls this once.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn claim(&mut self) -> &mut A {
        let take = || {
            Core::running(|core| core.slots().get(self.id)?.value.take())
                .expect("a task starts with its actor in the slot")
        };
        &mut self.value.get_or_insert_with(take).0
    }
}

impl<A> Drop for Owned<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some(value) = self.value.take()
                && let Some(slot) = core.and_then(|core| core.slots().get(self.id))
            {
                slot.value.put_back(value);
            }
        });
    }
}
