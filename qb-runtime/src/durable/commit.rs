//! From an entity's journal to the store and back.

use std::cell::RefCell;
use std::time::Duration;

use super::status::Status;
use super::storage::{DurableEntity, DurableStorage, Operation};

use crate::database::{self, Revision};
use crate::outcome::{ActorId, AskError, BoxError, Cause, Unconfirmed};
use crate::scheduler::{
    Core, Deferred, InFlight, Load, Output, Pause, Rejection, Stage, run_on_live_core_of,
};

/// A load or a commit fails its entity if the store has not got on with it, or with those ahead of it, for this long.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Beyond this much that waits for a commit, an entity takes no more events.
const MAX_ENTITY_BYTES: usize = 1 << 20;
/// The same for all entities of one directory, whose outside producers are then held back too.
const MAX_DIRECTORY_BYTES: usize = 16 << 20;

pub fn unconfirmed_bytes(directory: ActorId) -> Load {
    Load::new(
        directory,
        Pause::Uncommitted,
        MAX_DIRECTORY_BYTES,
        MAX_DIRECTORY_BYTES / MAX_ENTITY_BYTES,
    )
}

impl DurableStorage {
    pub fn begin_operation(
        &self,
        core: &Core,
        id: ActorId,
        operation: database::Operation,
    ) -> Operation {
        Operation {
            ticket: self.attachment.session().submit(id, operation),
            timer: self.time_out_after(core, id, TIME_LIMIT),
            _in_flight: InFlight::new(core),
        }
    }

    fn time_out_after(&self, core: &Core, id: ActorId, delay: Duration) -> ActorId {
        let directory = self.directory;
        let time_out =
            move |core: &Core| Self::with(core, directory, |storage| storage.time_out(core, id));
        core.call_after(delay, time_out).0
    }

    /// Returns `false` if none was under way.
    pub fn end_operation(&self, core: &Core, entity: &mut DurableEntity) -> bool {
        entity
            .operation
            .take()
            .inspect(|operation| core.remove(operation.timer))
            .is_some()
    }

    pub fn cancel_operation(&self, core: &Core, entity: &mut DurableEntity) {
        if let Some(operation) = &entity.operation {
            self.attachment.session().cancel(operation.ticket);
        }
        self.end_operation(core, entity);
    }

    /// Submits the next write if it can. It follows every change of the journal.
    pub fn flush(&self, core: &Core, id: ActorId, entity: &mut DurableEntity) {
        let fence = || Some(self.router.as_ref()?.fence(&entity.name.key));
        let is_deferred = entity
            .extras
            .as_ref()
            .is_some_and(|extras| extras.is_flush_deferred);
        if !is_deferred && let Some(write) = entity.journal.begin_write(&entity.name, fence) {
            debug_assert!(
                entity.operation.is_none(),
                "an entity has one load or write under way"
            );
            entity.operation =
                Some(self.begin_operation(core, id, database::Operation::Write(write)));
        }
        let (was_over_limit, bytes) = (self.is_over_limit(), entity.journal.bytes());
        let before = std::mem::replace(&mut entity.counted_bytes, bytes);
        self.unconfirmed_bytes
            .borrow_mut()
            .update(before, bytes, || entity.name.key.secret_hash());
        if was_over_limit != self.is_over_limit() && self.page.take().is_some() {
            let directory = self.directory;
            run_on_live_core_of(directory, move |core| {
                Self::with(core, directory, |storage| storage.catch_up(core))
            });
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.unconfirmed_bytes.borrow().is_over_limit()
    }

    pub fn is_full(&self, entity: &DurableEntity) -> bool {
        entity.journal.bytes_of_turns() > MAX_ENTITY_BYTES
            || self.is_over_limit() && !entity.journal.is_empty()
    }

    pub fn written(&self, core: &Core, id: ActorId, commit: Revision) {
        let Some(cell) = self.entity(id) else { return };
        let mut entity = cell.borrow_mut();
        // This write may have made an event due, which a read that is under way was told to leave out.
        entity.inbox.due.has_more |=
            entity.inbox.due.is_fetching && entity.journal.is_submitting_updates();
        let Some(outputs) = entity.journal.confirm(commit) else {
            return;
        };
        self.end_operation(core, &mut entity);
        self.flush(core, id, &mut entity);
        entity.recheck_held();
        entity.end_trial(core, false);
        entity.trim();
        if matches!(entity.status(), Status::Paused) && !self.is_full(&entity) {
            entity.enter(Status::Live);
            core.set_paused(id, false);
        }
        let is_done = entity.journal.is_empty();
        self.release(core, entity, outputs);
        if is_done
            && core
                .slots()
                .get(id)
                .is_some_and(|slot| slot.state().is_ending())
        {
            core.defer(Deferred::ResumeManaged(id));
        }
        core.end_turn();
        self.build_if_loaded(core, id, &cell);
        self.advance(core, id, &cell);
    }

    pub fn conflicted(&self, core: &Core, id: ActorId) {
        if let Some(entity) = self.entity(id)
            && !entity.borrow().journal.is_empty()
            && !self.fail_if_lease_is_lost(core, id, &entity)
        {
            let why = "its changes were not stored: another writer has changed its state or taken its stored events";
            self.give_up(core, id, why.into());
        }
    }

    fn time_out(&self, core: &Core, id: ActorId) {
        // The answer may have come long ago, with only its wake-up behind the core's other work.
        let ticket =
            |entity: &RefCell<DurableEntity>| Some(entity.borrow().operation.as_ref()?.ticket);
        let overdue = self.entity(id).and_then(|entity| ticket(&entity));
        self.read_notices(core);
        let Some(entity) = self.entity(id).filter(|entity| ticket(entity) == overdue) else {
            return;
        };
        let is_write = !matches!(entity.borrow().status(), Status::Loading);
        if let Some(operation) = &mut entity.borrow_mut().operation
            && let Some(progress) = self
                .attachment
                .session()
                .last_progress(operation.ticket, is_write)
            && let Some(left) = TIME_LIMIT.checked_sub(core.shared().clock.now().since(progress))
            && !left.is_zero()
        {
            operation.timer = self.time_out_after(core, id, left);
            return;
        }
        let because = self
            .attachment
            .session()
            .last_error()
            .map_or("the store has not answered".to_owned(), |error| {
                error.to_string()
            });
        let why: BoxError = match entity.borrow().status() {
            Status::Loading => format!("its state was not loaded within {TIME_LIMIT:?}: {because}").into(),
            _ => Unconfirmed(format!("its commit was not confirmed within {TIME_LIMIT:?}, and may or may not have been applied: {because}")).into(),
        };
        self.give_up(core, id, why);
    }

    /// Fails the entity, and drops all that is not confirmed.
    pub fn give_up(&self, core: &Core, id: ActorId, why: BoxError) {
        let (Some(entity), Some(slot)) = (self.entity(id), core.slots().get(id)) else {
            return;
        };
        let failure = core.failure_of(id, None, Cause::error(why));
        // No later value will make up for it.
        if core.shared().stage() != Stage::Running {
            core.shared().add_to_report(failure.clone());
        }
        let error = AskError::failed(failure.clone());
        if slot.state().is_ending() {
            core.shared().announce_failure(&failure);
            core.defer(Deferred::ResumeManaged(id));
        } else {
            core.defer(Deferred::Fail(failure.clone()));
        }
        self.abandon(
            core,
            id,
            &entity,
            Rejection::gone(Some(failure)).with_error(error),
        );
    }

    /// What the entity has sent becomes dead letters, and its askers hear `why`.
    pub fn abandon(&self, core: &Core, id: ActorId, cell: &RefCell<DurableEntity>, why: Rejection) {
        let mut entity = cell.borrow_mut();
        self.cancel_operation(core, &mut entity);
        // The inbox has let go of the events that these changes were to replace or delay.
        if !entity.journal.is_empty() {
            entity.inbox.due.has_more = true;
        }
        let outputs = entity.journal.abandon();
        if let Status::Paused = entity.enter(Status::Discarded(why.ask_error())) {
            core.set_paused(id, false);
        }
        self.flush(core, id, &mut entity);
        let key = entity.name.key.clone();
        drop(entity);
        self.waiters.drop_watchers(&key);
        let why = why.counted_in(core.shared().unfinished());
        for output in outputs {
            if let Some(unfinished) = why.unfinished().filter(|_| Output::is_reply(&output)) {
                unfinished.add_ask();
            }
            core.withhold(output, &why);
        }
    }
}
