//! How an actor's value ends: its children first, then `on_stop` and `Drop`, then whatever else it owned.
//!
//! Each actor's part is a chore of its own, so a deep tree needs no deep stack.

use std::rc::Rc;
use std::time::Duration;

use super::birth::RemoteChild;
use super::refusal::contain_stray;
use super::slot::{Extra, NO_SLOT, RemoteParent};
use super::{Chore, Core, Info, Phase, Refusal, Role, Route, Sighting, Slot, errand, kill, stop};
use crate::outcome::{ActorId, AskError, Exit, catch};

pub struct Ending {
    pub exit: Exit,
    /// A new value will follow, so the backlog, the watchers and the name stay.
    pub restarts: bool,
    children_left: usize,
}

impl RemoteParent {
    pub(super) fn child_has_ended(self) {
        errand(self.stand_in, move |core| {
            if let Some(core) = core
                && let Some(slot) = core.slot(self.stand_in)
            {
                slot.body.clear();
                core.leave_parent(slot);
                core.release(self.stand_in, slot);
            }
        });
    }
}

fn is_child_actor(slot: &Slot) -> bool {
    matches!(slot.role(), Role::Actor | Role::RemoteChild)
}

impl Core {
    /// How the actor is ending, if it is and will not be back.
    pub(super) fn final_exit(&self, slot: &Slot) -> Option<Exit> {
        if slot.phase.get() != Phase::Stopping {
            return None;
        }
        slot.extra()?
            .ending
            .borrow()
            .as_ref()
            .filter(|ending| !ending.restarts)
            .map(|ending| ending.exit.clone())
    }

    #[inline]
    pub(super) fn end(&self, id: ActorId, slot: &Slot, exit: Exit, restarts: bool) {
        let mut ending = Ending {
            exit,
            restarts,
            children_left: 0,
        };
        if self.cause_of_death.get().is_some() {
            self.end_with_core(id, slot, &mut ending);
        }
        let extra = slot.extra();
        match (slot.phase.get(), &extra) {
            (Phase::Stopping, Some(extra)) => return self.hasten(id, slot, extra, ending),
            (Phase::Busy, Some(extra)) if matches!(ending.exit, Exit::Stopped) => {
                return extra.stops_after_task.set(true);
            }
            _ => slot.enter(Phase::Stopping),
        }
        if let Some(extra) = extra {
            self.stop_work(id, &extra, &mut ending);
        }
        if slot.first_child.get() != NO_SLOT && self.dismiss_children(slot, &mut ending) {
            slot.ensure_extra().ending.replace(Some(ending));
        } else {
            self.finish(id, slot, ending);
        }
    }

    /// Replaces the value, unless it is on its way out or not built yet.
    pub(super) fn restart(&self, id: ActorId, slot: &Slot, delay: Duration) {
        if matches!(slot.phase.get(), Phase::Running | Phase::Busy)
            && let Some(supervisor) = slot.supervisor()
        {
            supervisor.set_delay(delay);
            self.end(id, slot, Exit::Killed, true);
        }
    }

    #[cold]
    fn end_with_core(&self, id: ActorId, slot: &Slot, ending: &mut Ending) {
        let Some(cause) = self.cause_of_death.get() else {
            return;
        };
        ending.restarts = false;
        if ending.exit.failure().is_none() {
            ending.exit = Exit::Failed(cause.clone());
        }
        if self.final_exit(slot).is_none()
            && let Some(supervisor) = slot.supervisor()
        {
            self.tell_parent(id, slot, cause);
            supervisor.stranded(self, id, cause);
        }
    }

    fn stop_work(&self, id: ActorId, extra: &Extra, ending: &mut Ending) {
        extra.is_backing_off.set(false);
        extra.family.take();
        if extra.stops_after_task.take() {
            ending.restarts = false;
        }
        if let Some(task) = extra.task.take() {
            self.port.vitals.in_flight.add(-1);
            self.last_call(id, ending, |_| drop(task));
        }
        if ending.restarts {
            extra.release_postponed();
        } else {
            self.refuse_waiting(id, extra, &Refusal::after(&ending.exit));
        }
    }

    /// An actor that is waiting for its children is told to end once more.
    fn hasten(&self, id: ActorId, slot: &Slot, extra: &Extra, request: Ending) {
        let Some(mut ending) = extra.ending.take() else {
            return;
        };
        if ending.restarts && !request.restarts {
            ending.restarts = false;
            self.refuse_waiting(id, extra, &Refusal::after(&request.exit));
            ending.exit = request.exit;
        } else if ending.exit == Exit::Stopped && request.exit != Exit::Stopped {
            ending.exit = request.exit;
            self.dismiss_children(slot, &mut ending);
        }
        extra.ending.replace(Some(ending));
    }

    /// Returns whether there are any to wait for.
    fn dismiss_children(&self, slot: &Slot, ending: &mut Ending) -> bool {
        let actor_of = |child: &Slot| {
            child
                .body
                .lend::<RemoteChild>()
                .map_or_else(|| self.id_of(child), |remote| remote.0)
        };
        let children: Vec<_> = self
            .children(slot)
            .filter(|child| is_child_actor(child))
            .map(actor_of)
            .collect();
        ending.children_left = children.len();
        children
            .into_iter()
            .for_each(if ending.exit == Exit::Stopped {
                stop
            } else {
                kill
            });
        ending.children_left > 0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leave_parent(&self, slot: &Slot) {
        if let Some(parent) = self.unlink(slot)
            && parent.phase.get() == Phase::Stopping
            && let Some(extra) = parent.extra()
            && let Some(ending) = &mut *extra.ending.borrow_mut()
        {
            ending.children_left -= 1;
            if ending.children_left == 0 {
                self.add_chore(Chore::Finish(self.id_of(parent)));
            }
        }
    }

    pub(super) fn resume_ending(&self, id: ActorId, slot: &Slot) {
        if let Some(ending) = slot.extra().and_then(|extra| extra.ending.take()) {
            self.finish(id, slot, ending);
        }
    }

    /// Comes round a second time if `on_stop` spawned children.
    #[inline]
    fn finish(&self, id: ActorId, slot: &Slot, mut ending: Ending) {
        if let Some(hooks) = &slot.body.kind().actor {
            if hooks.tick.is_some() {
                self.set_ticking(id, false);
            }
            if slot.started.take()
                && let Some(on_stop) = hooks.stop
            {
                self.last_call(id, &mut ending, |exit| on_stop(id, slot, exit));
            }
        }
        self.last_call(id, &mut ending, |_| slot.body.clear());
        if slot.first_child.get() != NO_SLOT {
            self.remove_belongings(id, slot, &mut ending);
            if self.dismiss_children(slot, &mut ending) {
                slot.ensure_extra().ending.replace(Some(ending));
                return;
            }
        }
        if ending.restarts {
            self.go_down(id, slot);
        } else {
            self.bury(id, slot, &ending.exit);
        }
    }

    /// Runs user code of an actor that is ending.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn last_call(&self, id: ActorId, ending: &mut Ending, code: impl FnOnce(&Exit)) {
        self.begin_turn(Route::to(id), Info::NO_EVENT);
        if let Err(cause) = catch(|| code(&ending.exit)) {
            self.fail_turn(*cause);
        }
        if let Some(failure) = self.take_turn_failure() {
            self.fail_while_ending(failure, ending);
        }
        self.settle_orphans(|| AskError::after(&ending.exit));
    }

    fn remove_belongings(&self, id: ActorId, slot: &Slot, ending: &mut Ending) {
        // The `Drop` of one may remove or add others.
        loop {
            let belongings: Vec<_> = self
                .children(slot)
                .filter(|child| !is_child_actor(child))
                .map(|child| self.id_of(child))
                .collect();
            if belongings.is_empty() {
                return;
            }
            belongings
                .into_iter()
                .for_each(|entry| self.last_call(id, ending, |_| self.remove(entry)));
        }
    }

    fn go_down(&self, id: ActorId, slot: &Slot) {
        slot.enter(Phase::Down);
        let extra = slot.ensure_extra();
        extra.watches.take();
        extra.family.take();
        extra.release_postponed();
        slot.supervisor()
            .into_iter()
            .for_each(|supervisor| supervisor.down(self, id, slot));
    }

    pub(super) fn end_unborn(&self, id: ActorId, slot: &Slot, exit: &Exit) {
        self.port.vitals.live[slot.role() as usize].add(1);
        // Its claim to a name is still with its spawn.
        self.shared.names.release(id);
        self.bury(id, slot, exit);
        self.repay_pool();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bury(&self, id: ActorId, slot: &Slot, exit: &Exit) {
        self.shared.observe(|| Sighting::End(id));
        self.tombstones.borrow_mut().add(id, exit);
        self.leave_parent(slot);
        let was_root = slot.is_root.take();
        let extra = self.release(id, slot);
        if self.port.gates.may_hold(id) {
            self.remove_gate(id);
        }
        if let Some(extra) = extra {
            self.announce_death(id, extra, exit);
        }
        if was_root {
            self.shared.remove_root();
        }
    }

    #[inline(never)]
    fn announce_death(&self, id: ActorId, extra: Rc<Extra>, exit: &Exit) {
        self.refuse_waiting(id, &extra, &Refusal::after(exit));
        drop(extra.keepsakes.take());
        extra.tell_waiters(exit);
        extra
            .remote_parent
            .take()
            .into_iter()
            .for_each(RemoteParent::child_has_ended);
        // A supervisor holds the user's factory.
        contain_stray(id, Info::NO_EVENT, || drop(extra.supervisor.take()));
        self.settle_orphans(|| AskError::after(exit));
    }
}
