//! When entities go to sleep: after their idle time, and when too many are awake or wait for a workflow.
//!
//! An event only notes the directory's tick. One timer counts the ticks, and looks at the least recently used.

use std::time::Duration;

use super::directory::Directory;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::{Core, Deferred};

/// So an entity sleeps up to a sixteenth of its idle time late.
const TICKS_PER_IDLE: u32 = 16;
const SHORTEST_TICK: Duration = Duration::from_millis(1);
/// One sweep looks at this many, and then lets the core do something else.
const SLICE: usize = 512;
/// A wake looks at this many for one that can sleep.
const CANDIDATES: usize = 8;
/// Of one core's entities whose workflows only sleep, so many stay awake without being used.
const MAX_PARKED: usize = 4096;

impl Directory {
    fn tick_length(&self) -> Duration {
        (self.settings.idle / TICKS_PER_IDLE).max(SHORTEST_TICK)
    }

    pub(super) fn arm_sweep(&self, core: &Core) {
        if self.table.borrow().listed() > 0 && !self.is_sweep_armed.replace(true) {
            self.after(core, self.tick_length(), |core, directory| {
                directory.tick.update(|tick| tick.wrapping_add(1));
                directory.sweep(core);
            });
        }
    }

    fn sweep(&self, core: &Core) {
        let ticks = self
            .settings
            .idle
            .as_nanos()
            .div_ceil(self.tick_length().as_nanos())
            .max(1);
        let is_overdue = || {
            let mut table = self.table.borrow_mut();
            table.oldest().is_some_and(|row| {
                u128::from(self.tick.get().wrapping_sub(table.row(row).used_at)) > ticks
            })
        };
        self.sleep_oldest_while(core, SLICE, is_overdue);
        if is_overdue() {
            self.after(core, Duration::ZERO, |core, directory| {
                directory.sweep(core)
            });
        } else {
            self.is_sweep_armed.set(false);
            self.arm_sweep(core);
        }
    }

    /// Makes room for one more, if it can. Entities that are not idle stay awake, beyond the limit.
    pub(super) fn make_room(&self, core: &Core) {
        let is_full = || self.table.borrow().listed() >= self.settings.max_awake;
        if is_full() && self.settings.warns_at_limit.take() {
            tracing::warn!(target: "qb", entities = &*self.set.name, "as many are awake as the default allows, so the least recently used go to sleep early; set `max_awake` to choose another limit");
        }
        self.sleep_oldest_while(core, CANDIDATES, is_full);
        if is_full() && !self.is_eviction_armed.replace(true) {
            self.evict_after(core, SHORTEST_TICK);
        }
    }

    fn evict_after(&self, core: &Core, pause: Duration) {
        self.after(core, pause, move |core, directory| {
            let listed = || directory.table.borrow().listed();
            let (before, is_over) = (listed(), || listed() > directory.settings.max_awake);
            directory.sleep_oldest_while(core, SLICE, is_over);
            if !is_over() {
                directory.is_eviction_armed.set(false);
            } else if listed() < before {
                directory.evict_after(core, SHORTEST_TICK);
            } else {
                directory.evict_after(core, pause.saturating_mul(2).min(directory.tick_length()));
            }
        });
    }

    /// Notes that an entity's workflow has begun a long sleep. Far more of those begin than `max_awake` is meant for.
    #[cfg_attr(not(feature = "store"), expect(dead_code))]
    pub fn note_parked(&self, core: &Core, actor: ActorId) {
        let mut parked = self.parked.borrow_mut();
        parked.push_back((actor, self.used_at(actor)));
        if parked.len() == MAX_PARKED + 1 {
            self.after(core, Duration::ZERO, |core, directory| {
                directory.sleep_parked(core)
            });
        }
    }

    fn sleep_parked(&self, core: &Core) {
        let mut parked = self.parked.borrow_mut();
        let surplus = parked.len().saturating_sub(MAX_PARKED);
        let oldest = Vec::from_iter(parked.drain(..surplus));
        drop(parked);
        for (actor, mark) in oldest {
            if let Some(mark) = mark {
                self.sleep_if_unused(core, actor, mark);
                core.end_turn();
            }
        }
    }

    /// One that is not idle counts as just used. No user code may be running.
    fn sleep_oldest_while(&self, core: &Core, at_most: usize, goes_on: impl Fn() -> bool) {
        let candidates = at_most.min(self.table.borrow().listed());
        for _ in (0..candidates).take_while(|_| goes_on()) {
            let mut table = self.table.borrow_mut();
            let Some(row) = table.oldest() else { return };
            let actor = table.row(row).actor();
            // Any use from now on changes this mark.
            let mark = self.tick.get().wrapping_sub(1);
            table.touch(row, mark);
            drop(table);
            if core.is_plainly_idle(actor) {
                core.defer(Deferred::End(actor, Exit::Stopped));
            } else {
                self.sleep_if_unused(core, actor, mark);
            }
            core.end_turn();
        }
    }

    #[inline(never)]
    fn sleep_if_unused(&self, core: &Core, actor: ActorId, mark: u16) {
        let directory = self.id;
        core.if_idle(actor, move |core| {
            if Self::at(core, directory)
                .is_some_and(|directory| directory.used_at(actor) == Some(mark))
            {
                core.defer(Deferred::End(actor, Exit::Stopped));
            }
        });
    }

    fn used_at(&self, actor: ActorId) -> Option<u16> {
        let mut table = self.table.borrow_mut();
        let row = table.find_actor(actor)?;
        Some(table.row(row).used_at)
    }
}
