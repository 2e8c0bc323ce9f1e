//! Deadlines. A timer is an entry; cancelling it removes the entry, and its deadline is skipped when it comes up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::core::SavedTurn;
use super::{Core, Kind, Role, Slot, Time};
use crate::outcome::ActorId;
use crate::raw::{Pooled, Resident};

#[derive(Default)]
pub struct Timers {
    /// Armed in this pass. One reading of the clock at its end serves them all, and none can fire early.
    unstamped: Vec<(ActorId, Duration)>,
    /// The counter keeps equal deadlines in the order they were armed.
    deadlines: BinaryHeap<Reverse<(Time, u64, ActorId)>>,
    armed: u64,
}

impl Timers {
    fn push(&mut self, id: ActorId, deadline: Time) {
        self.armed += 1;
        self.deadlines.push(Reverse((deadline, self.armed, id)));
    }
}

struct Alarm<F>(F);

impl<F: FnOnce(&Core) + 'static> Resident<Kind> for Alarm<F> {
    const KIND: &'static Kind = &Kind {
        due: |core, id, slot, _| {
            let alarm = slot.body.take::<Self>();
            core.release_entry(id, slot);
            alarm
                .into_iter()
                .for_each(|alarm| alarm.into_inner().0(core));
        },
        ..Kind::of::<Self>(Role::Timer)
    };
}

impl Core {
    /// Calls the entry's `due` hook after `delay`.
    #[inline]
    pub fn arm(&self, id: ActorId, delay: Duration) {
        self.timers.borrow_mut().unstamped.push((id, delay));
    }

    pub fn arm_at(&self, id: ActorId, deadline: Time) {
        self.timers.borrow_mut().push(id, deadline);
    }

    /// Runs `call` after `delay`, unless the entry is removed first.
    #[inline]
    pub fn call_after<F: FnOnce(&Self) + 'static>(
        &self,
        delay: Duration,
        call: F,
    ) -> (ActorId, &Slot) {
        let (id, slot) = self.open_entry::<Alarm<F>>();
        slot.body.put(Pooled::new(Alarm(call)));
        self.arm(id, delay);
        (id, slot)
    }

    #[inline]
    pub(super) fn stamp_timers(&self) {
        let timers = &mut *self.timers.borrow_mut();
        if !timers.unstamped.is_empty() {
            self.stamp(timers);
        }
    }

    fn stamp(&self, timers: &mut Timers) {
        let mut now = None;
        let mut unstamped = std::mem::take(&mut timers.unstamped);
        for (id, delay) in unstamped
            .drain(..)
            .filter(|&(id, _)| self.slot(id).is_some())
        {
            timers.push(
                id,
                now.get_or_insert_with(|| self.shared.clock.now())
                    .after(delay),
            );
        }
        timers.unstamped = unstamped;
        // Once most deadlines are of cancelled timers, dropping them costs less than it cost to add them.
        if timers.deadlines.len() as i64 > 2 * self.port.vitals.live(Role::Timer) + 64 {
            timers
                .deadlines
                .retain(|&Reverse((_, _, id))| self.slot(id).is_some());
        }
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Time> {
        let deadlines = &mut self.timers.borrow_mut().deadlines;
        if !deadlines.is_empty() && self.port.vitals.live(Role::Timer) == 0 {
            deadlines.clear();
        }
        while let Some(&Reverse((deadline, _, id))) = deadlines.peek() {
            if self.slot(id).is_some() {
                return Some(deadline);
            }
            deadlines.pop();
        }
        None
    }

    pub(super) fn fire_timers(&self, budget: usize) -> usize {
        let (mut fired, mut now) = (0, None);
        while fired < budget
            && self.next_deadline().is_some_and(|deadline| {
                deadline <= *now.get_or_insert_with(|| self.shared.clock.now())
            })
            && let Some(Reverse((deadline, _, id))) = { self.timers.borrow_mut().deadlines.pop() }
            && let Some(slot) = self.slot(id)
        {
            fired += 1;
            self.set_turn(SavedTurn::NOBODY);
            self.run_turn(|| (slot.body.kind().due)(self, id, slot, deadline));
        }
        fired
    }
}
