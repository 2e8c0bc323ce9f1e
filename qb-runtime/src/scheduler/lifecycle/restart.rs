//! From one value of a supervised actor to the next. `supervision/supervisor.rs` decides whether there is a next.

use std::rc::Rc;
use std::time::Duration;

use super::state::{State, Transition};
use super::supervisor::Supervisor;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::shared::Stage;
use crate::scheduler::slots::slot::CoreSlot;

impl Core {
    /// Replaces the value, unless it is ending already or not built yet.
    pub(in crate::scheduler) fn restart_with_sibling(&self, id: ActorId, delay: Duration) {
        if let Some(slot) = self.slots.actor(id)
            && (slot.state() == State::Running || slot.state().has_task())
            && let Some(supervisor) = self.supervisors.get(slot)
        {
            supervisor.set_delay(delay);
            self.end(id, slot, Exit::Killed, true);
        }
    }

    /// The old value is gone.
    pub(super) fn go_down(&self, id: ActorId, slot: &CoreSlot) {
        slot.apply(Transition::GoDown);
        let extension = self.slots.extend(slot);
        extension.backlog.release_postponed();
        if let Some(links) = extension.existing_links() {
            links.forget_value();
        }
        let delay = self
            .supervisors
            .get(slot)
            .map_or(Duration::ZERO, |supervisor| supervisor.take_delay());
        if delay.is_zero() {
            rebuild_later(id);
        } else if extension.backlog.has_stop() {
            self.stop_instead_of_restart(id, slot);
        } else {
            slot.apply(Transition::BackOff);
            let (timer, timer_slot) = self.call_after(delay, move |_| rebuild_later(id));
            self.slots.adopt(id, slot, timer, timer_slot);
            self.cut_backoff_short(id, slot);
        }
    }

    /// The shutdown has begun.
    pub(super) fn cut_backoffs_short(&self) {
        for slot in self.slots.actors() {
            self.cut_backoff_short(self.slots.id_of(slot), slot);
        }
    }

    /// The actor's events go to the rest of its pool, if it has one.
    pub(in crate::scheduler) fn stop_instead_of_restart(&self, id: ActorId, slot: &CoreSlot) {
        if let Some(supervisor) = self.supervisors.get(slot) {
            supervisor.hand_over(self);
        }
        self.defer(Deferred::End(id, Exit::Stopped));
    }

    /// A shutdown waits for no backoff, and nor does a pool's owner that stops. The actor's events go to the rest of its
    /// pool, or else it restarts now for them.
    pub(in crate::scheduler) fn cut_backoff_short(&self, id: ActorId, slot: &CoreSlot) {
        let is_urgent = |supervisor: &Rc<dyn Supervisor>| {
            slot.state() == State::BackingOff
                && (self.shared.stage() != Stage::Running || supervisor.is_draining())
        };
        let Some(supervisor) = self.supervisors.get(slot).filter(is_urgent) else {
            return;
        };
        if supervisor.hand_over(self) {
            self.defer(Deferred::End(id, Exit::Stopped));
        } else if slot
            .extension()
            .is_some_and(|extension| !extension.backlog.is_empty())
        {
            // The backoff's timer is all that it owns.
            let timer = self
                .slots
                .children(slot)
                .next()
                .map(|timer| self.slots.id_of(timer));
            if let Some(timer) = timer {
                self.remove(timer);
                rebuild_later(id);
            }
        }
    }

    fn rebuild(&self, id: ActorId) {
        if let Some(slot) = self.slots.get(id).filter(|slot| slot.state().is_down())
            && let Some(supervisor) = self.supervisors.get(slot)
        {
            self.port.metrics.restarts.add(1);
            supervisor.build(self, id, slot);
            self.end_turn();
            // If what waits fails it again, the siblings that are still down share this restart and need no second.
            self.read_backlog(id, usize::MAX);
        }
    }
}

/// Through the queue, so that the siblings on this core stop before any of them starts again, and so that what the old
/// value's children sent to it has arrived.
fn rebuild_later(id: ActorId) {
    run_on_live_core_of(id, move |core| core.rebuild(id));
}
