//! The deadlines of a core's timers. A timer is an entry, and is cancelled by removing that entry.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::outcome::ActorId;
use crate::scheduler::slots::table::SlotTable;
use crate::scheduler::slots::vtable::Role;
use crate::sys::{Clock, DeadlineQueue, Time};

#[derive(Default)]
pub struct Timers {
    /// Armed in this pass. One reading of the clock at its end serves them all, and none can fire early.
    armed: RefCell<Vec<(ActorId, Duration)>>,
    deadlines: RefCell<DeadlineQueue<ActorId>>,
    recent_time: Cell<Option<Time>>,
}

#[inline]
fn live_timers(slots: &SlotTable) -> usize {
    slots.count(Role::Timer) + slots.count(Role::Check)
}

impl Timers {
    #[inline]
    pub fn arm(&self, id: ActorId, delay: Duration) {
        self.armed.borrow_mut().push((id, delay));
    }

    /// The time, as it was read at most a few passes ago.
    #[inline]
    pub fn recent_time(&self, clock: &Clock) -> Time {
        self.recent_time
            .get()
            .unwrap_or_else(|| self.read_time(clock))
    }

    #[inline(never)]
    fn read_time(&self, clock: &Clock) -> Time {
        let now = clock.now();
        self.recent_time.set(Some(now));
        now
    }

    #[inline]
    pub fn forget_recent_time(&self) {
        self.recent_time.set(None);
    }

    pub fn arm_at(&self, id: ActorId, deadline: Time) {
        self.deadlines.borrow_mut().push(deadline, id);
    }

    /// Gives the timers that were armed in this pass their deadlines.
    #[inline]
    pub fn start_armed(&self, slots: &SlotTable, clock: &Clock) {
        if !self.armed.borrow().is_empty() {
            self.start_each(slots, clock);
        }
    }

    fn start_each(&self, slots: &SlotTable, clock: &Clock) {
        let (mut deadlines, mut now) = (self.deadlines.borrow_mut(), None);
        let is_live = |id: &ActorId| slots.get(*id).is_some();
        for (id, delay) in self
            .armed
            .borrow_mut()
            .drain(..)
            .filter(|(id, _)| is_live(id))
        {
            deadlines.push(now.get_or_insert_with(|| clock.now()).after(delay), id);
        }
        deadlines.sweep(live_timers(slots), is_live);
    }

    #[inline]
    pub fn next_deadline(&self, slots: &SlotTable) -> Option<Time> {
        let mut deadlines = self.deadlines.borrow_mut();
        let is_live = |id: &ActorId| slots.get(*id).is_some();
        deadlines.sweep(live_timers(slots), is_live);
        deadlines.next(is_live)
    }

    #[inline]
    pub fn pop_due(
        &self,
        slots: &SlotTable,
        now: impl FnOnce() -> Time,
    ) -> Option<(Time, ActorId)> {
        self.next_deadline(slots)?;
        self.deadlines.borrow_mut().pop_due(now, |_| true)
    }
}
