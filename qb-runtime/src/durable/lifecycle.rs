//! Loading an entity's state, and ending its value only when all that it changed is stored.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use super::features::Awake;
use super::inbox::Source;
use super::journal::Journal;
use super::postponed::Postponed;
use super::rows;
use super::status::Status;
use super::storage::{DurableEntity, DurableStorage};
use super::unknown_fields::UnknownFields;
use crate::actor::Order;
use crate::database::records::{self, Path, RecordQuery};
use crate::database::{Found, Operation, Purpose, Query, Read, State, StoreError};
use crate::entity::{Admission, Key, Storage};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, Cause, Exit};
use crate::scheduler::{Core, Deferred, PooledRecord, Rejection, Route, Signal, Stage, TurnKind};
use std::ops::Range;

impl DurableStorage {
    /// No user code may be running.
    pub(super) fn loaded(&self, core: &Core, id: ActorId, found: Result<Box<Found>, StoreError>) {
        let (Some(cell), Some(slot)) = (self.entity(id), core.slots().get(id)) else {
            return;
        };
        let mut entity = cell.borrow_mut();
        if !matches!(entity.status(), Status::Loading) || !self.end_operation(core, &mut entity) {
            return;
        }
        let mut found = match found {
            Ok(found) => *found,
            Err(error) => return core.fail(id, Cause::error(error.into())),
        };
        if let Some(first) = entity
            .extras
            .as_mut()
            .and_then(|extras| extras.loading.take())
        {
            let mut page = std::mem::replace(&mut found, *first).records;
            found.records.records.append(&mut page.records);
            // An event may have been stored since the first page was read.
            (found.records.has_more, found.page.has_more) = (page.has_more, true);
        }
        if let Some(rest) = found.records.rest_of(records::resident()) {
            entity.extras().loading = Some(Box::new(found));
            return self.read_for_load(
                core,
                id,
                &mut entity,
                Query::Records(Purpose::Load),
                Some(rest),
            );
        }
        let mut rows = std::mem::take(&mut found.records.records);
        if let Some(workflows) = &self.format.features.workflows {
            let of_runs =
                rows.split_off(rows.partition_point(|row| *row.path < *records::RUNS.as_bytes()));
            let since = self.owned_since(core, &entity.name.key);
            entity.extras().runs = Some((workflows.load)(
                workflows.definitions,
                of_runs,
                self.now(),
                since,
            ));
        }
        if self.format.features.rows.is_some() {
            entity.extras().rows = rows;
        }
        entity.inbox.is_announced = false;
        entity.journal = Journal::at(found.state.as_ref().map(|state| state.revision));
        entity.enter(Status::Loaded(found.state.take().map(Box::new)));
        entity
            .inbox
            .postponed
            .extend(found.postponed.drain(..).map(Postponed::in_store));
        let has_events = self.accept_page(core, id, &mut entity, Source::Due, found)
            || !entity.inbox.postponed.is_empty()
            || entity.runs().is_some_and(|runs| runs.has_work())
            || entity.inbox.due.has_more && entity.extras.is_some();
        if !has_events
            && !slot
                .extension()
                .is_some_and(|extension| extension.is_waited_for())
        {
            // What woke it has been cancelled or must wait. A start could bring a forgotten entity back.
            return core.defer(Deferred::End(id, Exit::Killed));
        }
        self.count_crash_ahead(core, id, &mut entity, Source::Due);
        drop(entity);
        self.build_if_loaded(core, id, &cell);
        self.advance(core, id, &cell);
    }

    fn read_for_load(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        query: Query,
        paths: Option<Range<Path>>,
    ) {
        let read = Read {
            entity: entity.name.clone(),
            query,
            skip: Default::default(),
            records: paths.map(RecordQuery::page_of),
        };
        entity.operation = Some(self.begin_operation(core, id, Operation::Read(read)));
    }

    /// It waits for what the load has changed, so that the stored events can be the first to be handled.
    pub(super) fn build_if_loaded(&self, core: &Core, id: ActorId, cell: &RefCell<DurableEntity>) {
        let mut entity = cell.borrow_mut();
        if !matches!(entity.status(), Status::Loaded(_)) || !entity.journal.is_empty() {
            return;
        }
        let Status::Loaded(state) = entity.enter(Status::Building) else {
            unreachable!("it has just been checked");
        };
        let key = entity.name.key.clone();
        if !entity.inbox.goes_last {
            let turns = self.lacking_turns(id, &mut entity);
            core.add_to_front(id, turns.map(|take| PooledRecord::new(Route::to(id), take)));
        }
        drop(entity);
        let Some(slot) = core.slots().get(id) else {
            return;
        };
        let awake = Awake {
            core,
            storage: self,
            id,
            slot,
            entity: cell,
        };
        awake.runs().inspect(|runs| runs.begin(awake));
        rows::record_made(true);
        self.directory(core).build(core, id, key, &mut |_| {
            if let Err(error) = self.restore(awake, state.as_deref(), &rows::record_made(false)) {
                core.fail_turn(Cause::error(error));
            }
        });
        rows::record_made(false);
    }

    /// Puts the stored state in a value that has just been built. An upgraded one is stored only with its first change.
    fn restore(
        &self,
        awake: Awake<'_>,
        state: Option<&State>,
        collections: &[Box<str>],
    ) -> Result<(), BoxError> {
        let Awake {
            slot, entity: cell, ..
        } = awake;
        let unreadable =
            |error| format!("its stored state cannot be read, and is left as it is: {error}");
        if let Some(State { version, json, .. }) = state {
            awake
                .with_actor(|actor| (self.format.load)(actor, (*version).try_into()?, json))
                .map_err(unreadable)?;
        }
        awake.load_rows(collections, state.is_none())?;
        // Not the stored bytes: the same value may be written differently, as a `HashMap` is.
        let saved = (self.format.save)(slot)
            .map_err(|error| format!("its state cannot be stored: {error}"))?;
        let unknown_fields =
            match state.filter(|state| state.version == i64::from(self.format.version)) {
                Some(state) => UnknownFields::find(&state.json, &saved, &|json| {
                    (self.format.check)(slot, json).is_ok()
                })
                .map_err(unreadable)?,
                None => None,
            };
        let mut entity = cell.borrow_mut();
        (entity.saved, entity.unknown_fields) = (saved.into(), unknown_fields);
        entity.enter(Status::Live);
        Ok(())
    }
}

impl Storage for DurableStorage {
    fn load(&self, core: &Core, id: ActorId, key: Key) {
        let cell = self.entity_or_waking(id, &key);
        let mut entity = cell.borrow_mut();
        if entity.status().is_discarded() {
            return;
        }
        let features = self.format.features;
        let paths =
            (features.rows.is_some() || features.workflows.is_some()).then(records::resident);
        entity.enter(Status::Loading);
        self.read_for_load(core, id, &mut entity, Query::Load, paths);
    }

    fn admit(&self, core: &Core, id: ActorId, order: &Order, is_asked: bool) -> Admission {
        let admit = |entity: Rc<RefCell<DurableEntity>>| {
            self.admit_in_order(core, id, &mut entity.borrow_mut(), order, is_asked)
        };
        self.entity(id).map_or(Admission::Now, admit)
    }

    fn signal(&self, core: &Core, signal: Signal<'_>) {
        self.replied(core, signal);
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
            core.shared().unfinished().is_some() || core.shared().stage() == Stage::Closed;
        cell.borrow_mut().end_deferral();
        let runs = cell
            .borrow()
            .runs()
            .filter(|_| cell.borrow().status().is_live());
        if let (Some(runs), Some(failure), Some(slot)) =
            (runs, exit.failure(), core.slots().get(id))
        {
            runs.fail_turn(
                Awake {
                    core,
                    storage: self,
                    id,
                    slot,
                    entity: &cell,
                },
                failure,
            );
        }
        let mut entity = cell.borrow_mut();
        let is_loading = !entity.status().has_loaded();
        if let (Some(failure), Some(event), true) = (
            exit.failure(),
            entity
                .turn
                .as_ref()
                .and_then(|turn| Some(turn.receipt.as_ref()?.event)),
            entity.status().is_live(),
        ) && !core.has_failed()
        {
            self.use_up_try(core, id, &mut entity, event, failure);
        }
        let has_no_value =
            is_loading || matches!(entity.status(), Status::Loaded(_) | Status::Building);
        if let Some(failure) = exit
            .failure()
            .filter(|_| has_no_value || entity.turn.as_ref().is_some_and(|turn| turn.is_start))
        {
            for event in entity.inbox.events() {
                self.tell_asker(
                    event,
                    &format!(
                        "waits for its entity, which cannot start: {}",
                        failure.cause()
                    ),
                );
            }
        }
        let is_broken = exit.failure().is_some() || *exit != Exit::Stopped && entity.turn.is_some();
        if is_loading {
            self.cancel_operation(core, &mut entity);
        }
        self.flush(core, id, &mut entity);
        drop(entity);
        if is_broken || has_no_value {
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
        let Some(cell) = self.awake.borrow_mut().remove(&id) else {
            return;
        };
        let has_failed = cell.borrow().status().is_discarded();
        let is_forgotten = matches!(cell.borrow().status(), Status::Forgotten);
        if is_forgotten {
            self.waiters.drop_watchers(key);
        }
        self.roll_back(core, &cell, AskError::after(&Exit::Gone));
        let mut entity = cell.borrow_mut();
        debug_assert!(
            entity.journal.is_empty(),
            "a value ends only when its changes are stored or given up"
        );
        entity.end_trial(core, true);
        let inbox = &entity.inbox;
        let has_events =
            inbox.is_announced || inbox.has_work() || has_failed && !inbox.postponed.is_empty();
        // After a failure, what is stored of the runs may be behind what this value knew. Events have waited for a `forget`.
        let has_events = has_events
            || entity.runs().is_some_and(|runs| {
                runs.has_work()
                    || has_failed && entity.has_had_a_turn && !runs.is_empty()
                    || is_forgotten && !inbox.postponed.is_empty()
            });
        match successor {
            Some(successor) => {
                let next = self.entity_or_waking(successor, key);
                let next = &mut next.borrow_mut().inbox;
                // Each stored event may end a value, and must not keep the other events waiting for all of them.
                (next.is_announced, next.goes_last) = (has_events, inbox.has_taken_any);
            }
            None if has_events => self.wake_after(core, key.clone(), pause),
            None => {}
        }
    }
}
