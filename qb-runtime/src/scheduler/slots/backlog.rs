//! The records that wait for one actor, because it is not built yet, is busy or restarting, or has postponed them.

use std::cell::Cell;

use super::vtable::Variant;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::{PooledRecord, RecordList};

#[derive(Default)]
#[repr(C)]
pub struct Backlog {
    waiting: RecordList,
    /// The actor is in its core's queue of those that are ready for their backlog.
    is_scheduled: Cell<bool>,
    /// The actor's outside producers are being held back.
    is_congested: Cell<bool>,
    has_stop: Cell<bool>,
    postponed: RecordList,
    /// The variant of the actor's state field in which they were postponed.
    postponed_in: Cell<Variant>,
}

impl Backlog {
    /// Postponed events do not count.
    #[inline]
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    #[inline]
    pub fn push(&self, record: PooledRecord, class: Class) {
        if class == Class::Stop {
            self.has_stop.set(true);
        }
        self.waiting.push_back(record);
    }

    #[inline]
    pub fn pop(&self) -> Option<PooledRecord> {
        self.waiting.pop_front()
    }

    #[inline]
    pub fn prefetch(&self) {
        self.waiting.prefetch_front();
    }

    /// Empties it, postponed events first.
    pub fn take_all(&self) -> RecordList {
        self.release_postponed();
        self.waiting.take()
    }

    /// Whether a request to stop has been pushed.
    pub fn has_stop(&self) -> bool {
        self.has_stop.get()
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_scheduled(&self, is_scheduled: bool) -> bool {
        self.is_scheduled.replace(is_scheduled) != is_scheduled
    }

    #[inline]
    pub fn is_congested(&self) -> bool {
        self.is_congested.get()
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_congested(&self, is_congested: bool) -> bool {
        self.is_congested.replace(is_congested) != is_congested
    }

    #[inline]
    pub fn postponed(&self) -> usize {
        self.postponed.len()
    }

    pub fn postpone(&self, event: PooledRecord, state: Variant) {
        self.postponed.push_back(event);
        self.postponed_in.set(state);
    }

    /// Postpones `record` too, if the last postponed event is of the type in `info`. Returns whether it did.
    #[cfg(feature = "net")]
    pub fn postpone_behind(
        &self,
        info: &super::super::message::header::Info,
        record: impl FnOnce() -> PooledRecord,
    ) -> bool {
        let last = self.postponed.last_info();
        let is_last = last.is_some_and(|last| last.has_event() && last.event() == info.event());
        if is_last {
            self.postponed.push_back(record());
        }
        is_last
    }

    pub fn release_postponed_unless_in(&self, state: Variant) {
        if state != self.postponed_in.get() {
            self.release_postponed();
        }
    }

    /// Puts the postponed events ahead of the others.
    pub fn release_postponed(&self) {
        self.waiting.prepend(self.postponed.take());
    }
}
