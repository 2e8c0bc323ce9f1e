//! What follows a failure.

use std::sync::atomic::Ordering;

use super::core::SavedTurn;
use super::ending::Ending;
use super::{Chore, Core, OnPanic, Phase, Refusal, Role, Route, Slot, post_from};
use crate::outcome::{ActorId, AskError, Cause, ChildFailed, Culprit, Exit, Failure};

impl Core {
    pub fn failure_of(&self, actor: ActorId, event: Option<&'static str>, cause: Cause) -> Failure {
        let slot = self.slot(actor);
        let culprit = Culprit {
            actor,
            actor_type: slot
                .map_or(Culprit::NOBODY, |slot| slot.body.kind().name())
                .into(),
            name: slot
                .and_then(Slot::extra)
                .and_then(|extra| extra.name.get().cloned()),
            core: self.index,
            event: event.map(Into::into),
        };
        Failure::new(culprit, cause)
    }

    /// Blames the actor whose turn it is, without failing it.
    pub fn failure_of_turn(&self, cause: Cause) -> Failure {
        self.failure_of(
            self.current_actor().unwrap_or(self.port.own_id()),
            self.turn.info.get().event(),
            cause,
        )
    }

    /// Fails the actor whose turn it is, once the turn is over.
    #[cold]
    pub fn fail_turn(&self, cause: Cause) {
        let failure = self.failure_of_turn(cause);
        self.port.set_attention(true);
        if self.has_failed_turn() {
            self.shared.log_failure(&failure);
        } else {
            self.failure.replace(Some(failure));
        }
    }

    #[inline]
    pub(super) fn has_failed_turn(&self) -> bool {
        self.failure.borrow().is_some()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn take_turn_failure(&self) -> Option<Failure> {
        if self.has_failed_turn() {
            self.failure.take()
        } else {
            None
        }
    }

    /// Fails an actor from outside its turns.
    pub fn fail(&self, actor: ActorId, cause: Cause) {
        if self.slot(actor).is_some() {
            self.add_chore(Chore::Fail(self.failure_of(actor, None, cause)));
        }
    }

    pub(super) fn handle_failure(&self, failure: Failure) {
        let id = failure.actor();
        // Askers hear last, so that the hook, the report and the counters already agree with what they hear.
        let orphans = self.orphans.take();
        let mut restarts = None;
        match self.slot(id) {
            Some(slot) if slot.role() != Role::Actor => {
                self.shared.announce_failure(&failure);
                (slot.body.kind().abort)(slot, &Exit::Failed(failure.clone()));
            }
            Some(slot) if matches!(slot.phase.get(), Phase::Stopping | Phase::Down) => {
                self.shared.log_failure(&failure)
            }
            Some(slot) => {
                self.shared.announce_failure(&failure);
                self.tell_parent(id, slot, &failure);
                restarts = Some((slot, self.judge(id, slot, &failure)));
            }
            None => {
                self.shared.announce_failure(&failure);
                self.shared.add_to_report(failure.clone());
            }
        }
        self.set_turn(SavedTurn {
            actor: Some(id),
            ..self.saved_turn()
        });
        orphans
            .into_iter()
            .for_each(|path| path.fail(AskError::failed(failure.clone())));
        if let Some((slot, restarts)) = restarts {
            self.end(id, slot, Exit::Failed(failure), restarts);
        }
    }

    /// Returns whether the actor restarts.
    fn judge(&self, id: ActorId, slot: &Slot, failure: &Failure) -> bool {
        slot.supervisor().map_or_else(
            || {
                self.fail_unsupervised(failure);
                false
            },
            |supervisor| supervisor.failed(self, id, failure),
        )
    }

    fn fail_unsupervised(&self, failure: &Failure) {
        self.shared.add_to_report(failure.clone());
        match self.shared.settings.on_panic {
            OnPanic::StopCore if failure.is_panic() => self.fail_core(failure),
            OnPanic::StopEngine if failure.is_panic() => self.shared.begin_shutdown(),
            _ => {}
        }
    }

    /// A failure in `on_stop` or a `Drop`. If the actor had failed already, that one stands.
    #[cold]
    pub(super) fn fail_while_ending(&self, failure: Failure, ending: &mut Ending) {
        if ending.exit.failure().is_some() {
            return self.shared.log_failure(&failure);
        }
        self.shared.announce_failure(&failure);
        if let Some(slot) = self.slot(failure.actor()) {
            self.tell_parent(failure.actor(), slot, &failure);
            if slot.supervisor().is_none() {
                self.fail_unsupervised(&failure);
            } else if !ending.restarts {
                self.shared.add_to_report(failure.clone());
            }
        }
        ending.exit = Exit::Failed(failure);
    }

    /// Kills every actor here. The core goes on stepping, to answer whatever comes later with the cause.
    pub fn fail_core(&self, cause: &Failure) {
        if self.cause_of_death.set(cause.clone()).is_err() {
            return;
        }
        self.port.vitals.has_failed.store(true, Ordering::Relaxed);
        tracing::error!(target: "qb", core = self.index, %cause, "core stopped");
        let refusal = Refusal::after(&Exit::Failed(cause.clone()));
        for slot in self.all_slots() {
            if slot.role() == Role::Actor {
                self.add_chore(Chore::End(self.id_of(slot), Exit::Killed));
            } else if let Some(promised) = slot.extra().filter(|_| !slot.is_occupied()) {
                self.refuse_waiting(self.id_of(slot), &promised, &refusal);
            }
        }
    }

    pub fn parent_of(&self, slot: &Slot) -> Option<ActorId> {
        let local = self.owner_of(slot).map(|parent| self.id_of(parent));
        local.or_else(|| Some(slot.extra()?.remote_parent.get()?.actor))
    }

    pub(super) fn tell_parent(&self, child: ActorId, slot: &Slot, failure: &Failure) {
        if let Some(parent) = self.parent_of(slot) {
            post_from(
                Some(self),
                Route {
                    target: parent,
                    sender: Some(child),
                },
                ChildFailed {
                    child,
                    failure: failure.clone(),
                },
            );
        }
    }
}
