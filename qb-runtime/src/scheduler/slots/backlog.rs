//! The records that wait for one actor, because it is not built yet, is busy or restarting, or has postponed them.

use std::cell::{Cell, OnceCell, RefCell};

use super::postponed::Postponed;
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
    /// The actor takes no record until its manager says so.
    is_paused: Cell<bool>,
    postponed: OnceCell<Box<RefCell<Postponed>>>,
}

impl Backlog {
    /// Postponed events do not count.
    #[inline]
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    /// Whether `pop` would find nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
            && self
                .postponed
                .get()
                .is_none_or(|postponed| !postponed.borrow().has_next())
    }

    #[inline]
    pub(super) fn is_blank(&self) -> bool {
        self.waiting.is_empty()
            && !(self.is_scheduled.get()
                | self.is_congested.get()
                | self.has_stop.get()
                | self.is_paused.get())
            && self.postponed.get().is_none()
    }

    #[inline]
    pub fn push(&self, record: PooledRecord, class: Class) {
        if class == Class::Stop {
            self.has_stop.set(true);
        }
        self.waiting.push_back(record);
    }

    /// Puts records in front of those that wait.
    pub(in crate::scheduler) fn prepend(&self, records: RecordList) {
        self.waiting.prepend(records);
    }

    /// The first record that waits, unless it is an event.
    pub(in crate::scheduler) fn pop_notice(&self) -> Option<PooledRecord> {
        let first = self.waiting.pop_front()?;
        if first.info().class != Class::Event {
            return Some(first);
        }
        let front = RecordList::default();
        front.push_back(first);
        self.waiting.prepend(front);
        None
    }

    /// A postponed event that can be offered again goes first.
    #[inline]
    pub fn pop(&self) -> Option<PooledRecord> {
        let postponed = self
            .postponed
            .get()
            .and_then(|postponed| postponed.borrow_mut().pop_next());
        postponed.or_else(|| self.waiting.pop_front())
    }

    #[inline]
    pub fn prefetch(&self) {
        self.waiting.prefetch_front();
    }

    /// Empties it, postponed events first.
    pub fn take_all(&self) -> RecordList {
        if let Some(postponed) = self.postponed.get() {
            self.waiting.prepend(postponed.take().into_list());
        }
        self.waiting.take()
    }

    /// Takes out the postponed events that `is_taken` chooses. It must run no user code.
    pub fn extract_postponed(
        &self,
        is_taken: &mut dyn FnMut(&mut PooledRecord) -> bool,
    ) -> RecordList {
        let taken = RecordList::default();
        if let Some(postponed) = self.postponed.get() {
            postponed.borrow_mut().extract(is_taken, &taken);
        }
        taken
    }

    /// The same for all its records.
    pub fn extract(&self, is_taken: &mut dyn FnMut(&mut PooledRecord) -> bool) -> RecordList {
        let (taken, all) = (self.extract_postponed(is_taken), self.waiting.take());
        while let Some(mut record) = all.pop_front() {
            if is_taken(&mut record) {
                &taken
            } else {
                &self.waiting
            }
            .push_back(record);
        }
        taken
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    pub(in crate::scheduler) fn set_paused(&self, is_paused: bool) {
        self.is_paused.set(is_paused);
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
    pub fn postponed_len(&self) -> usize {
        self.postponed
            .get()
            .map_or(0, |postponed| postponed.borrow().len())
    }

    pub(in crate::scheduler) fn postponed(&self) -> &RefCell<Postponed> {
        self.postponed.get_or_init(Box::default)
    }

    /// The actor restarts, which counts as a change of state.
    pub(in crate::scheduler) fn release_postponed(&self) {
        if let Some(postponed) = self.postponed.get() {
            let mut postponed = postponed.borrow_mut();
            postponed.release();
            self.waiting
                .prepend(std::mem::take(postponed.held()).into_values().collect());
        }
    }
}
