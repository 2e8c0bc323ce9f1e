//! A turn as a transaction: it runs behind the output gate, and then goes into the journal whole, or is rolled back.

use std::cell::{RefCell, RefMut};
use std::mem;
use std::sync::Arc;
use std::task::Poll;

use super::features::Awake;
use super::journal::{Change, Turn};
use super::status::Status;
use super::storage::{DurableEntity, DurableStorage};
use crate::database::records::RecordChanges;
use crate::database::{
    self, EventId, ReminderChange, Schedule, StateChange, StoredEvent, Timestamp,
};
use crate::outcome::{ActorId, AskError, BoxError, Cause, Exit};
use crate::scheduler::{Core, CoreSlot, Outcome, Output, Receipt, Rejection, State, TurnKind};

/// Moves what the gate has collected into the turn, even after a panic.
struct Collect<'a>(&'a Core, &'a RefCell<DurableEntity>);

impl Drop for Collect<'_> {
    fn drop(&mut self) {
        let (gate, mut entity) = (self.0.gate(), self.1.borrow_mut());
        let turn = entity.turn.get_or_insert_default();
        gate.move_held_to(&mut turn.outputs);
        turn.receipt = gate.replace_receipt(None).or(turn.receipt.take());
        turn.is_read_only |= gate.replace_read_only(false);
    }
}

impl DurableStorage {
    pub fn run_turn(
        &self,
        core: &Core,
        id: ActorId,
        kind: TurnKind,
        code: &mut dyn FnMut() -> Poll<()>,
    ) -> Poll<()> {
        let (Some(entity), Some(slot)) = (self.entity(id), core.slots().get(id)) else {
            return code();
        };
        if kind == TurnKind::Poll && entity.borrow().turn.is_none() {
            // The turn has been rolled back, and its task is about to be dropped.
            return Poll::Ready(());
        }
        #[cfg(all(feature = "nats", feature = "postgres"))]
        if kind == TurnKind::Drop {
            self.turn_requests_away(core, id);
        }
        if kind != TurnKind::Poll {
            self.begin_turn(core, &entity, kind);
        } else if let Some(turn) = &mut entity.borrow_mut().turn {
            turn.is_async = true;
        }
        let collect = Collect(core, &entity);
        let polled = core.with_gate(true, code);
        drop(collect);
        let has_task = slot.state().has_task() || slot.state() == State::StoppingAsync;
        let has_ended = if kind == TurnKind::Call {
            !has_task
        } else {
            polled.is_ready()
        };
        let awake = Awake {
            core,
            storage: self,
            id,
            slot,
            entity: &entity,
        };
        let has_more = entity.borrow().extras.is_some() || !self.format.features.watches.is_empty();
        if has_more
            && has_ended
            && kind != TurnKind::Drop
            && !core.turn().has_failed()
            && entity.borrow().status().is_live()
        {
            let _collect = Collect(core, &entity);
            core.with_gate(true, || awake.complete_turn());
        }
        if entity.borrow().status().is_discarded() {
            self.discard_output(core, &entity, has_ended);
        } else if has_ended && !core.turn().has_failed() {
            self.end_turn(awake, kind);
        } else if kind == TurnKind::Poll && !core.turn().has_failed() {
            self.send_plain_output(core, id, &entity);
        }
        polled
    }

    fn begin_turn(&self, core: &Core, entity: &RefCell<DurableEntity>, kind: TurnKind) {
        // Only a turn of a value that is ending can have failed without `ending` having heard of it.
        if entity.borrow().turn.is_some() {
            self.roll_back(core, entity, AskError::after(&Exit::Gone));
        }
        let mut entity = entity.borrow_mut();
        entity.end_deferral();
        let is_start = !entity.has_had_a_turn;
        entity.has_had_a_turn |= kind != TurnKind::Drop;
        entity.turn = Some(Box::new(Turn {
            is_start,
            ..Turn::default()
        }));
    }

    /// An async handler's plain sends and asks wait only for earlier turns. Its replies wait for its own changes.
    fn send_plain_output(&self, core: &Core, id: ActorId, cell: &RefCell<DurableEntity>) {
        let mut entity = cell.borrow_mut();
        let Some(turn) = &mut entity.turn else { return };
        let outputs = turn
            .outputs
            .extract_if(.., |output| !output.is_reply())
            .collect();
        self.hold_or_release(core, id, entity, outputs);
    }

    pub(super) fn hold_or_release(
        &self,
        core: &Core,
        id: ActorId,
        mut entity: RefMut<'_, DurableEntity>,
        mut outputs: Vec<Output>,
    ) {
        entity.journal.hold(&mut outputs);
        self.flush(core, id, &mut entity);
        self.release(core, entity, outputs);
    }

    fn end_turn(&self, awake: Awake<'_>, kind: TurnKind) {
        let Awake {
            core,
            id,
            slot,
            entity: cell,
            ..
        } = awake;
        let state = match self.check_turn(awake, kind) {
            Ok(state) => state,
            Err(why) => return core.fail_turn(Cause::error(why.into())),
        };
        let mut entity = cell.borrow_mut();
        let Turn {
            mut outputs,
            mut late_outputs,
            changes,
            records,
            receipt,
            is_async,
            ..
        } = *entity.turn.take().unwrap_or_default();
        outputs.append(&mut late_outputs);
        if self.router.is_some() {
            let has_acted = state.is_some()
                || !changes.is_empty()
                || !records.is_empty()
                || is_async
                || outputs.iter().any(|output| !output.is_reply());
            entity.has_acted_on_requests =
                (entity.has_acted_on_requests || has_acted) && core.has_open_request(id);
        }
        if let Some(Receipt { event, outcome }) = receipt {
            self.end_try(core, event, matches!(outcome, Outcome::Handled));
            match outcome {
                Outcome::Postponed(until) => self.postpone(&mut entity, event, until),
                _ => entity.consume(event, self.now()),
            }
        }
        for change in changes {
            entity.apply(change);
        }
        entity.journal.add_records(records);
        if let Some(state) = state {
            if let StateChange::Delete = state {
                entity.enter(Status::Forgotten);
                entity.inbox.forget();
            }
            entity.journal.set_state(state);
        }
        // The turn may have made the entity ready for what it has postponed.
        if !entity.inbox.postponed.is_empty() && !slot.state().is_ending() {
            self.add_front_turn(core, id, &mut entity);
        }
        self.hold_or_release(core, id, entity, outputs);
        let mut entity = cell.borrow_mut();
        if matches!(entity.status(), Status::Live)
            && !slot.state().is_ending()
            && self.is_full(&entity)
        {
            entity.enter(Status::Paused);
            entity.end_deferral();
            self.flush(core, id, &mut entity);
            core.set_paused(id, true);
        }
    }

    /// What the turn does to the stored state, or why it must fail. It calls the user's `Serialize` and `Deserialize`.
    fn check_turn(&self, awake: Awake<'_>, kind: TurnKind) -> Result<Option<StateChange>, String> {
        let Awake {
            core,
            slot,
            entity: cell,
            ..
        } = awake;
        let mut entity = cell.borrow_mut();
        let may_write = kind != TurnKind::Drop && entity.status().is_live();
        let turn = entity.turn.get_or_insert_default();
        if let Some(Receipt {
            outcome: Outcome::Unhandled,
            ..
        }) = turn.receipt
        {
            return Err("it has no handler for this stored event in its current state".to_owned());
        }
        let (forgets, is_read_only, unstored_write) =
            (turn.forgets, turn.is_read_only, turn.unstored_write.take());
        drop(entity);
        let is_checked =
            !is_read_only || cfg!(debug_assertions) || core.shared().simulation.is_some();
        let cannot_store = |error| format!("its state cannot be stored: {error}");
        let json = (may_write && is_checked && !forgets)
            .then(|| (self.format.save)(slot))
            .transpose()
            .map_err(cannot_store)?;
        let is_changed = json.as_ref().is_some_and(|json| {
            let is_same = *cell.borrow().saved == **json;
            !is_same || !is_read_only && awake.have_rows_changed()
        });
        // The value may have changed in a way that its JSON does not show, as from `None` to `Some(None)`.
        if let Some(json) = json.as_ref().filter(|_| !is_changed && !is_read_only) {
            (self.format.check)(slot, json).map_err(cannot_store)?;
        }
        match (json.filter(|_| is_changed), unstored_write) {
            (None, _) if !forgets => Ok(None),
            (Some(_), _) if is_read_only => {
                Err("a method that takes `&self` has changed its durable state, which is then not stored: take `&mut self`".to_owned())
            }
            (_, Some(why)) => Err(format!("it has changed its state, and {why}")),
            (None, None) => Ok(Some(StateChange::Delete)),
            (Some(json), None) => {
                let mut records = RecordChanges::default();
                awake.save_rows(&mut records)?;
                awake.save_indexes(&mut records)?;
                cell.borrow_mut().turn.get_or_insert_default().records.append(records);
                self.state_to_store(slot, cell, json.into()).map(Some).map_err(cannot_store)
            }
        }
    }

    /// `json` is the new state, as this program knows it.
    fn state_to_store(
        &self,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        json: Arc<str>,
    ) -> Result<StateChange, BoxError> {
        let unknown = cell.borrow_mut().unknown_fields.take();
        let (unknown, whole) = match unknown
            .map(|unknown| unknown.carry_over(&json))
            .transpose()?
            .flatten()
        {
            Some((unknown, whole)) => (Some(unknown), whole.into()),
            None => (None, json.clone()),
        };
        (self.format.check)(slot, &whole)?;
        let older = self
            .format
            .features
            .downgrade
            .as_ref()
            .map(|downgrade| downgrade.apply(&whole, |json| (self.format.check)(slot, json)));
        let (version, whole) = older
            .transpose()?
            .map_or((self.format.version, whole), |(version, json)| {
                (version, json.into())
            });
        let mut entity = cell.borrow_mut();
        (entity.saved, entity.unknown_fields) = (json, unknown);
        Ok(StateChange::Put {
            version,
            json: whole,
            indexes: self.index_labels.clone(),
        })
    }

    /// Undoes the turn in progress, if any. The value may hold half of its changes, so it is never stored again.
    pub fn roll_back(&self, core: &Core, cell: &RefCell<DurableEntity>, error: AskError) {
        let mut entity = cell.borrow_mut();
        if !entity.status().is_discarded() {
            entity.enter(Status::Discarded(error));
        }
        drop(entity);
        self.discard_output(core, cell, true);
    }

    fn discard_output(&self, core: &Core, cell: &RefCell<DurableEntity>, has_ended: bool) {
        let mut entity = cell.borrow_mut();
        let Status::Discarded(error) = entity.status() else {
            return;
        };
        let why = Rejection::undone(error.clone());
        let outputs = entity.turn.as_mut().map(|turn| {
            mem::take(&mut turn.outputs)
                .into_iter()
                .chain(mem::take(&mut turn.late_outputs))
        });
        if let Some(receipt) = entity
            .turn
            .take_if(|_| has_ended)
            .and_then(|turn| turn.receipt)
        {
            self.end_try(core, receipt.event, false);
        }
        let call = has_ended.then(|| entity.take_call()).flatten();
        drop(entity);
        if let Some(call) = call {
            call.caller.reply(Err(why.ask_error()));
        }
        for output in outputs.into_iter().flatten() {
            core.withhold(output, &why);
        }
    }
}

impl Awake<'_> {
    /// What follows the user's code as a part of its turn. The gate must be closed.
    fn complete_turn(self) {
        if let Err(why) = self.finish_call() {
            return self.core.fail_turn(Cause::error(why.into()));
        }
        let may_have_changed_state = self
            .entity
            .borrow()
            .turn
            .as_ref()
            .is_some_and(|turn| !turn.is_read_only && !turn.forgets);
        if let Some(runs) = self.runs() {
            runs.end_turn(self, may_have_changed_state);
        }
        if may_have_changed_state {
            self.tell_watchers();
        }
    }
}

impl DurableEntity {
    /// A reminder makes way for its next time, or for one that the entity's start has set.
    fn consume(&mut self, id: EventId, now: Timestamp) {
        let Some(event) = self.inbox.remove(id) else {
            return;
        };
        self.journal.consume(&event);
        let place = self
            .start_reminders
            .iter()
            .position(|new| new.reminder == event.reminder);
        let of_start = place
            .map(|place| self.start_reminders.swap_remove(place))
            .filter(|new| new.sent != event.sent);
        let next = match (of_start, event.next_time_after(now)) {
            (Some(new), due) if due.is_none() || new.period != event.period => Some(new),
            (of_start, due) => due.map(|due| StoredEvent {
                sent: event.sent,
                schedule: Schedule {
                    status: database::Status::Timed,
                    due,
                    touched: now,
                    ..Schedule::default()
                },
                ..of_start.unwrap_or_else(|| event.clone())
            }),
        };
        if let Some(name) = event.reminder.filter(|_| next.is_some()) {
            self.journal
                .add(Change::Remind(name, ReminderChange::to(next)));
        }
    }

    fn apply(&mut self, change: Change) {
        if let Change::Remind(name, change) = &change {
            if matches!(self.status(), Status::Forgotten) {
                return;
            }
            self.inbox.replace_reminder(name, change);
            self.start_reminders
                .retain(|new| new.reminder.as_ref() != Some(name));
            self.start_reminders
                .extend(change.spares_due_by.and_then(|_| change.new.clone()));
        }
        self.journal.add(change);
    }
}
