//! Loading an entity's state, and ending its value only when all that it changed is stored.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::events::TakeStored;
use super::inbox::Inbox;
use super::journal::Journal;
use super::storage::{DurableEntity, DurableStorage, Status};
use crate::entity::{Key, Storage};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, Cause, Exit};
use crate::scheduler::{Core, CoreSlot, Deferred, PooledRecord, Rejection, Route, Stage, TurnKind};
use crate::store::{EntityName, Loaded, Operation, StateChange, StoreError};

impl DurableStorage {
    /// No user code may be running.
    pub fn loaded(&self, core: &Core, id: ActorId, loaded: Result<Loaded, StoreError>) {
        let (Some(cell), Some(slot)) = (self.entity(id), core.slots.get(id)) else {
            return;
        };
        let mut entity = cell.borrow_mut();
        if !self.end_operation(core, &mut entity) {
            return;
        }
        let Loaded { state, events } = match loaded {
            Ok(loaded) => loaded,
            Err(error) => return core.fail(id, Cause::error(error.into())),
        };
        entity.journal = Journal::at(state.as_ref().map(|state| state.revision));
        let queued = entity.inbox.accept_page(events, [].iter());
        let key = entity.name.key.clone();
        drop(entity);
        self.with_events.borrow_mut().remove(&id);
        let take = |event| {
            PooledRecord::new(
                Route::to(id),
                TakeStored {
                    directory: self.directory,
                    actor: id,
                    event,
                },
            )
        };
        // Stored events go first, unless one may fail value after value and so keep the others waiting.
        let (first, last) = if self.after_failure.borrow_mut().remove(&id) {
            (Vec::new(), queued)
        } else {
            (queued, Vec::new())
        };
        core.add_to_front(slot, first.into_iter().map(take));
        self.offer(core, id, last);
        let state = state.as_ref().map(|state| (state.version, &state.json[..]));
        self.directory(core).build(core, id, key, &mut |slot| {
            if let Err(error) = self.restore(slot, &cell, state) {
                core.fail_turn(Cause::error(error));
            }
        });
        if self.entity(id).is_some() {
            self.fetch_if_due(core, id, &mut cell.borrow_mut());
        }
    }

    /// Puts the stored state in a value that has just been built.
    fn restore(
        &self,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        state: Option<(i64, &[u8])>,
    ) -> Result<(), BoxError> {
        let version = self.format.version;
        if let Some((stored, json)) = state {
            let load = || (self.format.load)(slot, stored.try_into()?, json);
            load().map_err(|error| {
                format!("its stored state cannot be read, and is left as it is: {error}")
            })?;
        }
        // Not the stored bytes: the same value may be written differently, as a `HashMap` is.
        let saved = (self.format.save)(slot)
            .map_err(|error| format!("its state cannot be stored: {error}"))?;
        let mut entity = cell.borrow_mut();
        (entity.saved, entity.status) = (saved.into(), Status::Live);
        if state.is_some_and(|(stored, _)| stored != i64::from(version)) {
            let json = entity.saved.clone();
            entity.journal.set_state(StateChange::Put { version, json });
        }
        Ok(())
    }
}

impl Storage for DurableStorage {
    fn load(&self, core: &Core, id: ActorId, key: Key) {
        let name = EntityName {
            entities: self.entities.clone(),
            key,
        };
        let entity = DurableEntity {
            operation: Some(self.begin_operation(core, id, Operation::Load(name.clone()))),
            name,
            status: Status::Loading,
            saved: Arc::default(),
            turn: None,
            journal: Journal::default(),
            counted_bytes: 0,
            inbox: Inbox::default(),
            is_paused: false,
        };
        self.awake
            .borrow_mut()
            .insert(id, Rc::new(RefCell::new(entity)));
    }

    fn transaction(
        &self,
        core: &Core,
        id: ActorId,
        kind: TurnKind,
        code: &mut dyn FnMut() -> Poll<()>,
    ) -> Poll<()> {
        self.run_turn(core, id, kind, code)
    }

    fn ending(&self, core: &Core, id: ActorId, exit: &Exit) {
        let Some(cell) = self.entity(id) else { return };
        let is_out_of_time =
            core.shared.unfinished().is_some() || core.shared.stage() == Stage::Closed;
        let mut entity = cell.borrow_mut();
        let is_loading = matches!(entity.status, Status::Loading);
        if let (Some(failure), Some(event), Status::Live) = (
            exit.failure(),
            entity.turn.as_ref().and_then(|turn| turn.receipt),
            &entity.status,
        ) && !core.has_failed()
        {
            self.use_up_try(core, id, &mut entity, event, failure);
        }
        let is_broken = exit.failure().is_some() || *exit != Exit::Stopped && entity.turn.is_some();
        if is_loading {
            self.cancel_operation(core, &mut entity);
        }
        self.flush(core, id, &mut entity);
        drop(entity);
        if is_broken || is_loading {
            self.roll_back(core, &cell, AskError::after(exit));
        }
        if *exit == Exit::Killed && is_out_of_time {
            let error = AskError::explained(
                AskErrorKind::Uncertain,
                "may have had an effect: the shutdown timed out before its commit was confirmed",
            );
            self.abandon(core, id, &cell, Rejection::gone(None).with_error(error));
            core.defer(Deferred::ResumeManaged(id));
        }
    }

    fn delays_ending(&self, id: ActorId) -> bool {
        self.entity(id)
            .is_some_and(|entity| !entity.borrow().journal.is_empty())
    }

    fn ended(
        &self,
        core: &Core,
        id: ActorId,
        key: &Key,
        successor: Option<ActorId>,
        pause: Duration,
    ) {
        let entity = self.awake.borrow_mut().remove(&id);
        let mut has_events = self.with_events.borrow_mut().remove(&id);
        let mut after_failure = self.after_failure.borrow_mut();
        after_failure.remove(&id);
        let has_failed = entity
            .as_ref()
            .is_some_and(|entity| matches!(entity.borrow().status, Status::Discarded(_)));
        after_failure.extend(successor.filter(|_| has_failed));
        drop(after_failure);
        if let Some(entity) = entity {
            self.roll_back(core, &entity, AskError::after(&Exit::Gone));
            has_events |= entity.borrow().inbox.has_work();
        }
        match successor {
            _ if !has_events => {}
            Some(successor) => _ = self.with_events.borrow_mut().insert(successor),
            None => self.wake_after(core, key.clone(), pause),
        }
    }
}
