//! Work that user code asks for, and that the core does once that code has returned.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::time::Duration;

use crate::outcome::{ActorId, Exit, Failure};

pub enum Deferred {
    End(ActorId, Exit),
    /// Restart a supervised actor after this delay, because a sibling failed.
    Restart(ActorId, Duration),
    Fail(Failure),
    /// A stopping actor has waited enough for its children or its async `on_stop`.
    FinishStop(ActorId),
    /// The manager of an actor no longer delays its ending.
    ResumeManaged(ActorId),
    /// Remove an entry that a panic left half changed.
    Discard(ActorId),
    /// See whether the actor can take its waiting records, or go back to the fast path.
    Reschedule(ActorId),
    /// Leave the `tracing` span that this actor's turn ran in.
    ExitSpan(Option<ActorId>),
}

/// Without `ManuallyDrop`, each push would build its work on the stack, to drop it there if growing the queue panics.
#[derive(Default)]
pub struct DeferredQueue(RefCell<VecDeque<ManuallyDrop<Deferred>>>);

impl DeferredQueue {
    #[inline]
    pub fn push(&self, work: Deferred) {
        let work = ManuallyDrop::new(work);
        self.0.borrow_mut().push_back(work);
    }

    #[inline]
    pub fn pop(&self) -> Option<Deferred> {
        self.0
            .borrow_mut()
            .pop_front()
            .map(ManuallyDrop::into_inner)
    }
}

impl Drop for DeferredQueue {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
