//! Stored events, from the store to their entity's handler.

use std::cell::RefCell;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::features::Awake;
use super::inbox::Source;
use super::storage::{DurableEntity, DurableStorage};
use crate::database::runs::StepAddress;
use crate::database::{EventId, Found, Operation, Query, Read, StoreError, StoredEvent};
use crate::entity::{Key, Location};
use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::{
    Class, Core, CoreProtocol, CoreSlot, InFlight, Info, Outcome, PooledRecord, Receipt, Rejection,
    Route, Stage, run_on_live_core_of, send_from,
};

const PAUSE_AFTER_FAILED_FETCH: Duration = Duration::from_secs(1);

/// Waits in line with an entity's other events, and then takes the next stored one.
#[derive(Clone, Copy)]
pub struct Take {
    directory: ActorId,
    actor: ActorId,
    /// It is for an event that has been postponed or held, and went to the front of the line.
    is_front: bool,
}

impl Payload<CoreProtocol> for Take {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        // A successor has loaded its own.
        if route.target == self.actor {
            DurableStorage::with(core, self.directory, |storage| {
                match storage.entity(self.actor) {
                    Some(entity) if self.is_front => {
                        storage.take_waiting(core, self.actor, slot, &entity)
                    }
                    Some(entity) => storage.take_due(core, self.actor, slot, &entity),
                    None => {}
                }
            });
        }
    }

    /// The event is still in the store.
    fn reject(self, _: Route, _: &Rejection) {}
}

impl DurableStorage {
    /// During a shutdown, stored events stay in the database unless somebody waits for one. Handling one can store
    /// another, so the shutdown might never finish.
    fn delivers(&self, core: &Core) -> bool {
        core.shared().stage() == Stage::Running
            || self
                .router
                .as_ref()
                .is_some_and(|router| router.is_serving())
            || self.holds_events()
            || self.attachment.store().askers().is_any_waiting()
    }

    /// An entity that is being handed over leaves them to the next owner, unless a request may be waiting for one.
    fn takes_stored_events(&self, core: &Core, id: ActorId, key: &Key) -> bool {
        self.router.as_ref().is_none_or(|router| {
            router.accepts(key) || router.holds(key) && core.has_open_request(id)
        })
    }

    /// Wakes the key for its stored events. `event` is one that has just been stored. No user code may be running.
    pub(super) fn wake_for_events(&self, core: &Core, key: Key, event: Option<StoredEvent>) {
        if let Some(router) = self.router.as_ref().filter(|router| !router.accepts(&key)) {
            return match self.directory(core).find(&key) {
                Some(id) if self.takes_stored_events(core, id, &key) => {
                    self.announce(core, id, &key, None)
                }
                _ => router.announce_due(key),
            };
        }
        if !self.delivers(core) {
            return;
        }
        // Its sender may have stored an earlier one on another host, or one that was passed over in a shutdown.
        let event =
            event.filter(|_| self.router.is_none() && core.shared().stage() == Stage::Running);
        let directory = self.directory(core);
        match directory.locate(core, &key) {
            Location::Awake(_, id) => self.announce(core, id, &key, event),
            Location::Waking(_, id) => {
                self.announce(core, id, &key, None);
                directory.start(core, id);
            }
            // The event could arrive there out of order with the store's answers, so it is read there.
            Location::Moved(other) => run_on_live_core_of(other, move |core| {
                Self::with(core, other, |storage| {
                    storage.wake_for_events(core, key, None)
                });
            }),
            Location::Nowhere => {}
        }
    }

    fn announce(&self, core: &Core, id: ActorId, key: &Key, event: Option<StoredEvent>) {
        let cell = self.entity_or_waking(id, key);
        let mut entity = cell.borrow_mut();
        if !entity.status().has_loaded() {
            // The load that is to come, or is under way, finds it.
            entity.inbox.is_announced = true;
            return;
        }
        match event {
            Some(event) => entity.inbox.accept(event),
            None => {
                entity.inbox.due.has_more = true;
                entity.recheck_held();
            }
        }
        drop(entity);
        self.advance(core, id, &cell);
    }

    /// Reads what the entity needs next, and gives it a turn for each event that it can take. No user code may be running.
    pub(super) fn advance(&self, core: &Core, id: ActorId, cell: &RefCell<DurableEntity>) {
        let mut entity = cell.borrow_mut();
        if !entity.status().is_live() {
            return;
        }
        self.fetch(core, id, &mut entity);
        if entity
            .inbox
            .postponed
            .iter()
            .any(|postponed| postponed.is_ready)
            || entity.has_cleared_event()
        {
            self.add_front_turn(core, id, &mut entity);
        }
        let turns = self.lacking_turns(id, &mut entity);
        drop(entity);
        for take in turns {
            core.run_turn(|| core.offer(Route::to(id), take));
        }
    }

    /// They count as being in line.
    pub(super) fn lacking_turns(
        &self,
        actor: ActorId,
        entity: &mut DurableEntity,
    ) -> std::iter::RepeatN<Take> {
        let count = entity.inbox.due.len().saturating_sub(entity.inbox.turns);
        entity.inbox.turns += count;
        std::iter::repeat_n(
            Take {
                directory: self.directory,
                actor,
                is_front: false,
            },
            count,
        )
    }

    pub(super) fn add_front_turn(&self, core: &Core, actor: ActorId, entity: &mut DurableEntity) {
        if !std::mem::replace(&mut entity.inbox.has_front_turn, true) {
            let take = Take {
                directory: self.directory,
                actor,
                is_front: true,
            };
            core.add_to_front(actor, [PooledRecord::new(Route::to(actor), take)]);
        }
    }

    pub(super) fn fetch(&self, core: &Core, id: ActorId, entity: &mut DurableEntity) {
        if !entity.status().is_live()
            || !self.delivers(core)
            || !self.takes_stored_events(core, id, &entity.name.key)
        {
            return;
        }
        let due = entity.inbox.due.begin_fetch().then_some(Query::Due);
        for query in [
            due,
            entity.begin_fetch_of_postponed(),
            entity.begin_check_of_held(),
        ]
        .into_iter()
        .flatten()
        {
            let skip = match query {
                Query::Progress(_) => FxHashSet::default(),
                _ => entity.inbox.known(&entity.journal),
            };
            entity.reads.push(InFlight::new(core));
            self.attachment.session().submit(
                id,
                Operation::Read(Read {
                    entity: entity.name.clone(),
                    query,
                    skip,
                    records: None,
                }),
            );
        }
    }

    pub(super) fn fetched(
        &self,
        core: &Core,
        id: ActorId,
        query: &Query,
        found: Result<Box<Found>, StoreError>,
    ) {
        let Some(cell) = self.entity(id) else { return };
        let mut entity = cell.borrow_mut();
        let _in_flight = entity.reads.pop();
        let source = match query {
            Query::Load | Query::Due => Some(Source::Due),
            Query::Postponed(wire) => entity
                .inbox
                .postponed
                .iter()
                .position(|postponed| postponed.wire == *wire)
                .map(Source::Postponed),
            Query::Progress(_) | Query::Records(_) => None,
        };
        if let Some(source) = source {
            let queue = entity.inbox.queue(source);
            (queue.is_fetching, queue.has_more) = (false, queue.has_more || found.is_err());
        }
        match (found, source) {
            (Err(error), _) => {
                let key = entity.name.key.clone();
                entity.check_of_held_failed(source.is_none());
                drop(entity);
                self.warn(
                    core,
                    id,
                    format_args!("its stored events could not be read: {error}"),
                );
                return self.wake_after(core, key, PAUSE_AFTER_FAILED_FETCH);
            }
            (Ok(found), Some(source)) => {
                let has_any = self.accept_page(core, id, &mut entity, source, *found);
                entity.trim();
                // A page of nothing but stale events would only be read again. The next confirmed write fetches.
                if !has_any && !entity.journal.is_empty() {
                    return;
                }
                drop(entity);
            }
            (Ok(found), None) => {
                drop(entity);
                self.held_were_checked(core, id, &cell, &found);
            }
        }
        self.advance(core, id, &cell);
    }

    /// Takes what a read has found. Returns whether any of it can be handled.
    pub(super) fn accept_page(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        source: Source,
        found: Found,
    ) -> bool {
        let Found {
            mut page,
            heads,
            has_waiting,
            ..
        } = found;
        let is_blocking = entity
            .journal
            .unconfirmed()
            .any(|changes| !changes.unblocked.is_empty());
        entity.inbox.is_blocked = has_waiting || is_blocking;
        entity.inbox.queue(source).has_more |= page.has_more;
        let found = page.events.len();
        entity.inbox.drop_stale(&mut page.events, &entity.journal);
        entity.inbox.queue(source).has_more |= is_blocking && page.events.len() < found;
        let (since, mut has_any) = (self.owned_since(core, &entity.name.key), false);
        for event in page.events {
            match event
                .sender
                .as_ref()
                .and_then(|sender| heads.get(sender))
                .filter(|head| head.blocks(&event))
            {
                Some(head) => self.put_behind(entity, &event, head),
                None => {
                    has_any = true;
                    entity.note_if_inherited(&event, since);
                    entity.inbox.add(source, event);
                }
            }
        }
        self.flush(core, id, entity);
        has_any
    }

    pub(super) fn wake_after(&self, core: &Core, key: Key, pause: Duration) {
        if self.paused_keys.borrow_mut().insert(key.clone()) {
            let directory = self.directory;
            core.call_after(pause, move |core| {
                Self::with(core, directory, |storage| {
                    storage.paused_keys.borrow_mut().remove(&key);
                    storage.wake_for_events(core, key, None);
                });
            });
        }
    }

    fn take_due(&self, core: &Core, id: ActorId, slot: &CoreSlot, cell: &RefCell<DurableEntity>) {
        let mut entity = cell.borrow_mut();
        entity.inbox.turns -= 1;
        // Postponed events go ahead of newer ones. `take_waiting` gives this turn back.
        if !entity
            .inbox
            .postponed
            .iter()
            .any(|postponed| postponed.is_ready)
        {
            drop(entity);
            self.take(core, id, slot, cell, Source::Due);
        }
    }

    fn take_waiting(
        &self,
        core: &Core,
        id: ActorId,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
    ) {
        cell.borrow_mut().inbox.has_front_turn = false;
        match self.next_postponed(slot, cell) {
            Some(source) => self.take(core, id, slot, cell, source),
            None if self.deliver_held(core, id, slot, cell, None) => {}
            None => {
                let mut entity = cell.borrow_mut();
                self.fetch(core, id, &mut entity);
                for take in self.lacking_turns(id, &mut entity) {
                    send_from(Some(core), Route::to(id), take);
                }
            }
        }
    }

    /// Handles the first event of a queue, if it can be handled now. If not, `advance` is called when it can.
    fn take(
        &self,
        core: &Core,
        id: ActorId,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        source: Source,
    ) {
        let mut entity = cell.borrow_mut();
        let Some(event) = self.first_to_take(core, id, &mut entity, source) else {
            return self.fetch(core, id, &mut entity);
        };
        if let Some(sender) = &event.sender {
            drop(entity);
            if self.deliver_held(core, id, slot, cell, Some(&event)) {
                return;
            }
            entity = cell.borrow_mut();
            if self
                .attachment
                .store()
                .awaits_transit(&entity.name, sender, event.sent)
            {
                return;
            }
        }
        entity.inbox.queue(source).pop();
        entity.inbox.has_taken_any = true;
        let Some(handler) = self.format.handler(&event.wire) else {
            self.put_off_unknown(core, id, &mut entity, &event);
            drop(entity);
            let wire = event.wire;
            return self.warn(
                core,
                id,
                format_args!(
                    "it has no handler for the wire name {wire:?}, so that stored event waits"
                ),
            );
        };
        self.fetch(core, id, &mut entity);
        let step = StepAddress::of(&event);
        let reply = step
            .is_none()
            .then(|| self.expect_reply(core, id, &entity.name.key, &event, handler));
        drop(entity);
        let name = format_args!("{} {}", self.set().name, event.wire);
        core.resume_trace(id, event.trace.as_deref(), name);
        core.begin_turn(Route::to(id), handler.info);
        core.port().metrics.handled.add(1);
        core.gate().replace_receipt(Some(Receipt {
            event: event.id,
            outcome: Outcome::Handled,
        }));
        match step {
            Some(step) => Awake {
                core,
                storage: self,
                id,
                slot,
                entity: cell,
            }
            .serve_step(handler, &event, step),
            None => (handler.call)(id, slot, &event.json, reply.unwrap_or_default()),
        }
    }

    fn first_to_take(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        source: Source,
    ) -> Option<StoredEvent> {
        let first: EventId = entity.inbox.first(source)?;
        let may_take = entity.status().is_live()
            && self.takes_stored_events(core, id, &entity.name.key)
            && self.count_crash_ahead(core, id, entity, source);
        let event = entity.inbox.get(first).filter(|_| may_take)?.clone();
        self.has_looked_up(core, id, entity, &event)
            .then_some(event)
    }
}
