//! What follows a panic or an error in an actor: who hears of it, and whether the actor restarts.

use std::sync::atomic::Ordering;

use super::state::State;
use crate::outcome::{ActorId, AskError, Cause, ChildFailed, Exit, Failure, FailureSite};
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::shared::OnPanic;
use crate::scheduler::slots::links::Ending;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;

impl Core {
    pub fn failure_of(&self, actor: ActorId, event: Option<&'static str>, cause: Cause) -> Failure {
        let slot = self.slots.get(actor);
        let site = FailureSite {
            actor,
            actor_type: slot
                .map_or(FailureSite::NO_ACTOR, |slot| slot.vtable().name())
                .into(),
            name: slot.and_then(|slot| self.own_name(slot)),
            is_entity: slot.is_some_and(CoreSlot::is_managed),
            core: self.index,
            event: event.map(Into::into),
        };
        Failure::new(site, cause)
    }

    /// Names the actor whose turn it is, without failing it.
    pub fn failure_of_turn(&self, cause: Cause) -> Failure {
        let turn = self.turn.context();
        self.failure_of(
            turn.actor.unwrap_or(self.port.own_id()),
            turn.info.event(),
            cause,
        )
    }

    /// Fails the actor whose turn it is, once the turn is over. A second failure in one turn is only logged.
    #[cold]
    pub fn fail_turn(&self, cause: Cause) {
        self.fail_turn_with(self.failure_of_turn(cause));
    }

    /// The same from code that runs in the actor's turn, but not in its name.
    pub fn fail_turn_of(&self, actor: ActorId, event: Option<&'static str>, cause: Cause) {
        self.fail_turn_with(self.failure_of(actor, event, cause));
    }

    fn fail_turn_with(&self, failure: Failure) {
        self.port.set_interrupt(true);
        if let Err(second) = self.turn.fail(failure) {
            self.shared.log_failure(&second);
        }
    }

    /// Fails an actor from outside its turns.
    pub fn fail(&self, actor: ActorId, cause: Cause) {
        if self.slots.get(actor).is_some() {
            self.defer(Deferred::Fail(self.failure_of(actor, None, cause)));
        }
    }

    pub(in crate::scheduler) fn handle_failure(&self, failure: Failure) {
        let id = failure.actor();
        // Askers hear last, so that the hook, the report and the counters already agree with what they hear.
        let dropped_replies = self.turn.take_dropped_replies();
        let (mut to_end, mut in_async_stop) = (None, None);
        self.turn.set_request(None);
        match self.slots.get(id) {
            Some(slot) if slot.role() != Role::Actor => {
                self.shared.announce_failure(&failure);
                (slot.vtable().abort)(slot, &Exit::Failed(failure.clone()));
            }
            Some(slot) if slot.state() == State::StoppingAsync => in_async_stop = Some(slot),
            Some(slot) if slot.state().is_ending() || slot.state().is_down() => {
                self.shared.log_failure(&failure)
            }
            Some(slot) => {
                self.shared.announce_failure(&failure);
                self.tell_parent(id, slot, &failure);
                to_end = Some((slot, self.decide_restart(id, slot, &failure)));
            }
            None => {
                self.shared.announce_failure(&failure);
                self.shared.add_to_report(failure.clone());
            }
        }
        self.turn.set_actor(Some(id), self.slots.get(id));
        for reply in dropped_replies {
            reply.fail(AskError::failed(failure.clone()));
        }
        if let Some((slot, restarts)) = to_end {
            self.end(id, slot, Exit::Failed(failure), restarts);
        } else if let Some(slot) = in_async_stop {
            self.fail_async_stop(id, slot, failure);
        }
    }

    /// A supervised actor's policy decides: see `supervision/supervisor.rs`. A managed actor fails alone.
    fn decide_restart(&self, id: ActorId, slot: &CoreSlot, failure: &Failure) -> bool {
        match self.supervisors.get(slot) {
            Some(supervisor) => supervisor.failed(self, id, failure),
            None if slot.is_managed() => true,
            None => {
                self.fail_unsupervised(failure);
                false
            }
        }
    }

    fn fail_unsupervised(&self, failure: &Failure) {
        self.shared.add_to_report(failure.clone());
        match self.shared.settings.on_panic {
            OnPanic::StopCore if failure.is_panic() => self.fail_core(failure),
            OnPanic::StopEngine if failure.is_panic() => self.shared.begin_shutdown(),
            _ => {}
        }
    }

    /// A failure in `on_stop` or a `Drop`. If the actor had failed already, the first failure stays its exit.
    #[cold]
    pub(super) fn fail_while_ending(&self, failure: Failure, ending: &mut Ending) {
        if ending.exit.failure().is_some() {
            return self.shared.log_failure(&failure);
        }
        self.shared.announce_failure(&failure);
        if let Some(slot) = self.slots.get(failure.actor()) {
            self.tell_parent(failure.actor(), slot, &failure);
            if slot.supervisor_key().is_none() && !slot.is_managed() {
                self.fail_unsupervised(&failure);
            } else if !ending.restarts {
                self.shared.add_to_report(failure.clone());
            }
        }
        ending.exit = Exit::Failed(failure);
    }

    /// Kills every actor here. The core goes on running, to answer whatever comes later with the cause.
    pub fn fail_core(&self, cause: &Failure) {
        if !self.exits.set_core_failure(cause) {
            return;
        }
        self.port.metrics.has_failed.store(true, Ordering::Relaxed);
        tracing::error!(target: "qb", core = self.index, %cause, "core stopped");
        let why = Rejection::gone(Some(cause.clone()));
        for slot in self.slots.iter() {
            let id = self.slots.id_of(slot);
            if slot.role() == Role::Actor || slot.is_root() {
                self.defer(Deferred::End(id, Exit::Killed));
            } else if let Some(reserved) = slot.extension().filter(|_| !slot.state().is_occupied())
            {
                self.reject_backlog(id, &reserved.backlog, &why);
            }
        }
    }

    pub(super) fn tell_parent(&self, child: ActorId, slot: &CoreSlot, failure: &Failure) {
        if let Some(parent) = self.slots.parent_of(slot).filter(|_| !slot.is_managed()) {
            let notice = ChildFailed {
                child,
                failure: failure.clone(),
            };
            run_on_live_core_of(parent, move |core| core.offer_child_failed(parent, notice));
        }
    }
}
