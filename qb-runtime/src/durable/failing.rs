//! Stored events that cannot be handled now: they wait in the store, with the later events of their sender.

use super::journal::Change;
use super::storage::{DurableEntity, DurableStorage};
use crate::database::runs::{Outcome, StepAddress};
use crate::database::{EventId, Head, Schedule, Status, StoredEvent};
use crate::outcome::{ActorId, AskError, Cause, Failure};
use crate::scheduler::{Core, Output};

/// An event that has failed this often is set aside.
const SET_ASIDE_AFTER: u32 = 6;

impl DurableStorage {
    /// Moves an event to another of the store's queues. It has not ended the process.
    pub(super) fn reschedule(
        &self,
        entity: &mut DurableEntity,
        event: &StoredEvent,
        status: Status,
    ) {
        let schedule = Schedule {
            status,
            touched: self.attachment.session().now(),
            crashes: 0,
            ..event.schedule
        };
        entity.journal.update(event, schedule, None);
    }

    pub(super) fn put_behind(&self, entity: &mut DurableEntity, event: &StoredEvent, head: &Head) {
        self.reschedule(entity, event, Status::Behind);
        if head.is_failing() {
            self.tell_asker(event, "waits behind an earlier event that is failing");
        }
    }

    /// A program that knows its wire name makes it due again.
    pub(super) fn put_off_unknown(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: &StoredEvent,
    ) {
        self.reschedule(entity, event, Status::Unknown);
        self.tell_asker(event, "waits for a program that has a handler for it");
        self.let_go(core, id, entity, event);
    }

    fn let_go(&self, core: &Core, id: ActorId, entity: &mut DurableEntity, event: &StoredEvent) {
        entity.inbox.remove(event.id);
        if let Some(sender) = &event.sender {
            entity.inbox.block(sender);
        }
        self.flush(core, id, entity);
    }

    /// The turn that handled this event has failed.
    pub(super) fn use_up_try(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: EventId,
        failure: &Failure,
    ) {
        let Some(event) = entity.inbox.get(event).cloned() else {
            return;
        };
        let step = StepAddress::of(&event);
        let (retry, now, tries) = (
            step.as_ref()
                .and_then(|step| step.retry)
                .unwrap_or(self.set().retry),
            self.attachment.session().now(),
            event.schedule.tries.saturating_add(1),
        );
        let is_spent = retry.is_spent(tries);
        if let Some(step) = step.filter(|step| is_spent && step.retry.is_some()) {
            let (to, answer) =
                self.answer_to(&step, Outcome::of_error(&AskError::failed(failure.clone())));
            entity.journal.consume(&event);
            entity.journal.add(Change::Send(
                to,
                StoredEvent {
                    sender: Some(entity.as_sender()),
                    ..answer
                },
            ));
            return self.let_go(core, id, entity, &event);
        }
        // A reminder that repeats is tried at its next time at the latest, and is never given up.
        let (next_time, next_try) = (event.next_time_after(now), now.after(retry.delay(tries)));
        let due = next_time.map_or(
            next_try,
            |time| if is_spent { time } else { time.min(next_try) },
        );
        let is_spent = is_spent && next_time.is_none();
        let status = if is_spent {
            Status::GivenUp
        } else {
            Status::Timed
        };
        let schedule = Schedule {
            status,
            due,
            touched: now,
            tries,
            crashes: 0,
        };
        let cause = (is_spent || tries >= SET_ASIDE_AFTER).then(|| failure.cause().to_string());
        entity
            .journal
            .update(&event, schedule, cause.as_deref().map(Into::into));
        if let Some(cause) = cause.filter(|_| is_spent || tries == SET_ASIDE_AFTER) {
            let next = if is_spent {
                "is not tried again"
            } else {
                "is tried on"
            };
            self.report(
                core,
                id,
                entity,
                &event,
                &format!("was set aside after {tries} tries, and {next}"),
                &cause,
            );
        }
        self.let_go(core, id, entity, &event);
    }

    /// The event has ended the process too often.
    pub(super) fn halt(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: &StoredEvent,
    ) {
        let cause = format!(
            "the process has ended {} times before its handler was done, and may be ended by it",
            event.schedule.crashes
        );
        let status = if self.set().retry.has_limit() {
            Status::GivenUp
        } else {
            Status::Halted
        };
        entity.journal.update(
            event,
            Schedule {
                status,
                ..event.schedule
            },
            Some(cause.as_str().into()),
        );
        self.report(
            core,
            id,
            entity,
            event,
            "was set aside, and is not tried again",
            &cause,
        );
        self.let_go(core, id, entity, event);
    }

    /// Tells `on_failure`, once the event is listed.
    fn report(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: &StoredEvent,
        what: &str,
        cause: &str,
    ) {
        self.tell_asker(event, &format!("{what}: {cause}"));
        let what = format!(
            "the stored event {:?} {what}; see `store.set_aside()`: {cause}",
            event.wire
        );
        let report = core.failure_of(id, None, Cause::error(what.into()));
        let announce = move |core: &Core, outcome: Result<(), &_>| {
            if outcome.is_ok() {
                core.shared().announce_failure(&report);
            }
        };
        entity
            .journal
            .hold(&mut vec![Output::Effect(Box::new(announce))]);
    }
}
