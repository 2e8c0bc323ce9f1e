//! A turn as a transaction: it runs behind the output gate, and then goes into the journal whole, or is rolled back.

use std::cell::{RefCell, RefMut};
use std::future;
use std::mem;
use std::task::Poll;

use super::journal::Turn;
use super::storage::{DurableEntity, DurableStorage, Status};
use crate::outcome::{ActorId, AskError, BoxError, Cause, Exit};
use crate::raw::PooledFuture;
use crate::scheduler::{Core, CoreSlot, Output, Rejection, State, TurnKind};
use crate::store::{Change, StateChange};

/// Moves what the gate has collected into the turn, even after a panic.
struct Collect<'a>(&'a Core, &'a RefCell<DurableEntity>);

impl Drop for Collect<'_> {
    fn drop(&mut self) {
        let (gate, mut entity) = (&self.0.gate, self.1.borrow_mut());
        let turn = entity.turn.get_or_insert_default();
        gate.move_held_to(&mut turn.outputs);
        turn.receipt = gate
            .replace_receipt(None)
            .map(|receipt| receipt.event)
            .or(turn.receipt);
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
        let (Some(entity), Some(slot)) = (self.entity(id), core.slots.get(id)) else {
            return code();
        };
        if kind == TurnKind::Poll && entity.borrow().turn.is_none() {
            // The handler has ended, and its task only keeps the entity paused.
            return if entity.borrow().is_paused {
                Poll::Pending
            } else {
                Poll::Ready(())
            };
        }
        if kind != TurnKind::Poll && !self.begin_turn(core, id, &entity) {
            return Poll::Ready(());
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
        if matches!(entity.borrow().status, Status::Discarded(_)) {
            self.discard_output(core, &entity, has_ended);
        } else if has_ended && !core.turn.has_failed() {
            return self.end_turn(core, id, slot, &entity, kind);
        } else if kind == TurnKind::Poll && !core.turn.has_failed() {
            self.send_plain_output(core, id, &entity);
        }
        polled
    }

    /// Returns `false` if the turn is for a stored event that is no longer wanted.
    fn begin_turn(&self, core: &Core, id: ActorId, entity: &RefCell<DurableEntity>) -> bool {
        // Only a turn of a value that is ending can have failed without `ending` having heard of it.
        if entity.borrow().turn.is_some() {
            self.roll_back(core, entity, AskError::after(&Exit::Gone));
        }
        let receipt = core.gate.replace_receipt(None);
        if receipt.is_some_and(|receipt| {
            receipt.actor != id || entity.borrow().inbox.get(receipt.event).is_none()
        }) {
            return false;
        }
        core.gate.replace_receipt(receipt);
        entity.borrow_mut().turn = Some(Turn::default());
        true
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

    fn hold_or_release(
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

    fn end_turn(
        &self,
        core: &Core,
        id: ActorId,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        kind: TurnKind,
    ) -> Poll<()> {
        let state = match self.state_change(slot, cell, kind) {
            Ok(state) => state,
            Err(error) => {
                core.fail_turn(Cause::error(
                    format!("its state cannot be stored: {error}").into(),
                ));
                return Poll::Ready(());
            }
        };
        let mut entity = cell.borrow_mut();
        let Turn {
            outputs,
            changes,
            receipt,
            ..
        } = entity.turn.take().unwrap_or_default();
        if let Some(state) = state {
            match &state {
                StateChange::Put { json, .. } => entity.saved = json.clone(),
                _ => entity.status = Status::Forgotten,
            }
            entity.journal.set_state(state);
        }
        for change in receipt.map(Change::Consume).into_iter().chain(changes) {
            entity.inbox.apply(&change);
            entity.journal.add_change(change);
        }
        self.hold_or_release(core, id, entity, outputs);
        self.pause_if_full(core, id, slot, cell, kind)
    }

    /// It calls the user's `Serialize`.
    fn state_change(
        &self,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        kind: TurnKind,
    ) -> Result<Option<StateChange>, BoxError> {
        let entity = cell.borrow();
        match &entity.turn {
            Some(turn) if turn.forgets => return Ok(Some(StateChange::Delete)),
            Some(turn)
                if !turn.is_read_only
                    && kind != TurnKind::Drop
                    && matches!(entity.status, Status::Live) =>
            {
                drop(entity)
            }
            _ => return Ok(None),
        }
        let json = (self.format.save)(slot)?;
        Ok((*cell.borrow().saved != *json).then(|| StateChange::Put {
            version: self.format.version,
            json: json.into(),
        }))
    }

    /// A paused entity is in a task, so its events wait as they do for an async handler.
    fn pause_if_full(
        &self,
        core: &Core,
        id: ActorId,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        kind: TurnKind,
    ) -> Poll<()> {
        let may_pause = matches!(
            (kind, slot.state()),
            (TurnKind::Call, State::Running) | (TurnKind::Poll, State::Busy)
        );
        if !may_pause || !self.is_full(&cell.borrow()) {
            return Poll::Ready(());
        }
        cell.borrow_mut().is_paused = true;
        if kind == TurnKind::Call {
            let directory = self.directory;
            let wait = move |_: &mut std::task::Context<'_>| {
                let mut polled = Poll::Ready(());
                Core::running(|core| {
                    Self::with(core, directory, |storage| {
                        polled = storage.run_turn(core, id, TurnKind::Poll, &mut || Poll::Ready(()))
                    })
                });
                polled
            };
            core.begin_task(id, PooledFuture::with(|| future::poll_fn(wait)));
        }
        Poll::Pending
    }

    /// Undoes the turn in progress, if any. The value may hold half of its changes, so it is never stored again.
    pub fn roll_back(&self, core: &Core, cell: &RefCell<DurableEntity>, error: AskError) {
        let mut entity = cell.borrow_mut();
        if !matches!(entity.status, Status::Discarded(_)) {
            entity.status = Status::Discarded(error);
        }
        drop(entity);
        self.discard_output(core, cell, true);
    }

    fn discard_output(&self, core: &Core, cell: &RefCell<DurableEntity>, has_ended: bool) {
        let mut entity = cell.borrow_mut();
        let Status::Discarded(error) = &entity.status else {
            return;
        };
        let why = Rejection::undone(error.clone());
        let outputs = entity
            .turn
            .as_mut()
            .map(|turn| mem::take(&mut turn.outputs));
        entity.turn.take_if(|_| has_ended);
        drop(entity);
        for output in outputs.into_iter().flatten() {
            core.withhold(output, &why);
        }
    }
}
