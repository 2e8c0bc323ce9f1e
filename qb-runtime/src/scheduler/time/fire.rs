//! Arming and firing timers, and running ticks.

use std::time::Duration;

use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::core::Core;
use crate::scheduler::lifecycle::state::State;
use crate::scheduler::message::header::{Info, Route};
use crate::scheduler::shared::Stage;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::{Role, VTable};
use crate::sys::Time;

/// A timer that calls a closure.
struct Callback<F, const IS_COUNTED: bool = true>(F);

impl<F: FnOnce(&Core) + 'static, const IS_COUNTED: bool> HasVTable<VTable>
    for Callback<F, IS_COUNTED>
{
    const VTABLE: &'static VTable = &VTable {
        due: |core, id, slot, _| {
            let callback = slot.value.take::<Self>();
            core.release_entry(id, slot);
            if let Some(callback) = callback {
                callback.into_inner().0(core);
            }
        },
        ..VTable::of::<Self>(if IS_COUNTED { Role::Timer } else { Role::Check })
    };
}

impl Core {
    /// Calls the entry's `due` hook after `delay`, which counts from the end of this pass.
    #[inline]
    pub fn arm(&self, id: ActorId, delay: Duration) {
        self.timers.arm(id, delay);
    }

    pub fn arm_at(&self, id: ActorId, deadline: Time) {
        self.timers.arm_at(id, deadline);
    }

    /// Runs `call` after `delay`, unless the entry is removed first.
    #[inline]
    pub fn call_after<F: FnOnce(&Self) + 'static>(
        &self,
        delay: Duration,
        call: F,
    ) -> (ActorId, &CoreSlot) {
        let (id, slot) = self.slots.insert::<Callback<F>>();
        slot.value.put(Pooled::new(Callback::<F>(call)));
        self.arm(id, delay);
        (id, slot)
    }

    /// Like `call_after`, for a check of the runtime's own, which `Stats::timers` leaves out.
    pub(in crate::scheduler) fn check_after<F: FnOnce(&Self) + 'static>(
        &self,
        delay: Duration,
        check: F,
    ) {
        let (id, slot) = self.slots.insert::<Callback<F, false>>();
        slot.value.put(Pooled::new(Callback::<F, false>(check)));
        self.arm(id, delay);
    }

    /// Like `call_after`, but the delay counts from when the output of this turn is released or withheld.
    #[cold]
    pub fn call_after_gate<F: FnOnce(&Self) + 'static>(&self, delay: Duration, call: F) -> ActorId {
        let (id, slot) = self.slots.insert::<Callback<F>>();
        slot.value.put(Pooled::new(Callback::<F>(call)));
        self.gate.hold_effect(move |core, _| core.arm(id, delay));
        id
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.next_deadline(&self.slots)
    }

    pub(in crate::scheduler) fn fire_timers(&self, budget: usize) -> usize {
        let (mut fired, mut now) = (0, None);
        while fired < budget
            && let Some((deadline, id)) = self.timers.pop_due(&self.slots, || {
                *now.get_or_insert_with(|| self.shared.clock.now())
            })
            && let Some(slot) = self.slots.get(id)
        {
            fired += 1;
            self.turn.clear();
            self.run_turn(|| (slot.vtable().due)(self, id, slot, deadline));
        }
        fired
    }

    pub fn set_ticking(&self, actor: ActorId, is_ticking: bool) {
        self.tickers.set(actor, is_ticking);
    }

    #[inline]
    pub fn has_tickers(&self) -> bool {
        !self.tickers.is_empty()
    }

    /// Returns whether any actor ticked.
    pub(in crate::scheduler) fn tick(&self) -> bool {
        if self.is_overloaded() || self.shared.stage() != Stage::Running {
            return false;
        }
        let mut ticked = false;
        for id in self.tickers.iter() {
            if let Some(slot) = self
                .slots
                .get(id)
                .filter(|slot| slot.state() == State::Running)
                && let Some(on_tick) = slot.vtable().actor.as_ref().and_then(|actor| actor.tick)
            {
                ticked = true;
                self.begin_turn(Route::to(id), Info::NO_EVENT);
                self.run_turn(|| {
                    on_tick(id, slot);
                    self.reschedule(id, slot);
                });
            }
        }
        ticked
    }
}
