//! Stored events: from the store to their entity's handler, and what follows when that fails.

use std::time::Duration;

use super::inbox::Queued;
use super::storage::{DurableEntity, DurableStorage, Status};
use crate::ask::Backoff;
use crate::entity::{Key, Place};
use crate::outcome::{ActorId, Cause, Failure};
use crate::raw::Payload;
use crate::scheduler::{
    Class, Core, CoreProtocol, CoreSlot, Info, Output, Receipt, Rejection, Route, Stage,
    run_on_live_core_of,
};
use crate::store::{Change, EventId, Events, Operation, StoreError, StoredEvent};

/// After the first try.
const RETRIES: u32 = 5;
const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(100), Duration::from_secs(2));
/// For an event whose wire name has no handler, as during a deploy.
const PAUSE_FOR_UNKNOWN: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILED_FETCH: Duration = Duration::from_secs(1);

/// Waits in line with an entity's other events for a stored one.
pub struct TakeStored {
    pub directory: ActorId,
    pub actor: ActorId,
    pub event: Queued,
}

impl Payload<CoreProtocol> for TakeStored {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        // A successor has loaded its own.
        if route.target == self.actor {
            DurableStorage::with(core, self.directory, |storage| {
                storage.handle(core, self.actor, slot, self.event)
            });
        }
    }

    /// It is still in the store.
    fn reject(self, _: Route, _: &Rejection) {}
}

impl DurableStorage {
    /// Wakes the key for its stored events. `event` is one that has just been stored. No user code may be running.
    pub fn wake_for_events(&self, core: &Core, key: Key, event: Option<StoredEvent>) {
        if let Some(router) = self.router.as_ref().filter(|router| !router.accepts(&key)) {
            return router.announce_due(key);
        }
        // Its sender may have stored an earlier one on another host, so in a cluster all are read from the store.
        let event = event.filter(|_| self.router.is_none());
        // They are safe where they are, and a chain of them could keep a shutdown draining.
        if core.shared.stage() != Stage::Running {
            return;
        }
        let directory = self.directory(core);
        match directory.locate(core, &key) {
            Place::Awake(_, id) => self.announce(core, id, event),
            Place::Waking(_, id) => {
                self.with_events.borrow_mut().insert(id);
                directory.start(core, id);
            }
            // The event could arrive there out of order with the store's answers, so it is read there.
            Place::Moved(other) => run_on_live_core_of(other, move |core| {
                Self::with(core, other, |storage| {
                    storage.wake_for_events(core, key, None)
                });
            }),
            Place::Nowhere => {}
        }
    }

    fn announce(&self, core: &Core, id: ActorId, event: Option<StoredEvent>) {
        let cell = self.entity(id);
        let Some(mut entity) = cell.as_ref().map(|cell| cell.borrow_mut()) else {
            self.with_events.borrow_mut().insert(id);
            return;
        };
        let queued = match event {
            // The load that is under way finds it.
            Some(_) if matches!(entity.status, Status::Loading) => {
                self.with_events.borrow_mut().insert(id);
                None
            }
            Some(event) => entity.inbox.accept(event),
            None => {
                entity.inbox.set_has_more();
                None
            }
        };
        self.fetch_if_due(core, id, &mut entity);
        drop(entity);
        self.offer(core, id, queued);
    }

    pub fn offer(&self, core: &Core, actor: ActorId, events: impl IntoIterator<Item = Queued>) {
        for event in events {
            core.run_turn(|| {
                core.offer(
                    Route::to(actor),
                    TakeStored {
                        directory: self.directory,
                        actor,
                        event,
                    },
                )
            });
        }
    }

    pub fn fetch_if_due(&self, core: &Core, id: ActorId, entity: &mut DurableEntity) {
        if matches!(entity.status, Status::Live)
            && core.shared.stage() == Stage::Running
            && let Some(skip) = entity.inbox.begin_fetch()
        {
            self.attachment
                .session()
                .submit(id, Operation::Fetch(entity.name.clone(), skip));
        }
    }

    pub fn fetched(&self, core: &Core, id: ActorId, page: Result<Events, StoreError>) {
        let Some(cell) = self.entity(id) else { return };
        let mut borrowed = cell.borrow_mut();
        let entity = &mut *borrowed;
        let queued = match page {
            Ok(page) => entity.inbox.accept_page(page, entity.journal.unconfirmed()),
            Err(error) => {
                entity.inbox.fetch_failed();
                let key = entity.name.key.clone();
                drop(borrowed);
                self.warn(
                    core,
                    id,
                    format_args!("its stored events could not be read: {error}"),
                );
                return self.wake_after(core, key, PAUSE_AFTER_FAILED_FETCH);
            }
        };
        // A page of nothing but stale events would only be read again. The next confirmed write fetches.
        if !queued.is_empty() || entity.journal.is_empty() {
            self.fetch_if_due(core, id, entity);
        }
        drop(borrowed);
        self.offer(core, id, queued);
    }

    pub fn wake_after(&self, core: &Core, key: Key, pause: Duration) {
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

    fn handle(&self, core: &Core, id: ActorId, slot: &CoreSlot, queued: Queued) {
        let Some(cell) = self.entity(id) else { return };
        let mut entity = cell.borrow_mut();
        entity.inbox.dequeue(queued);
        self.fetch_if_due(core, id, &mut entity);
        let Some(event) = entity.inbox.get(queued.id).cloned() else {
            return;
        };
        let Some(handler) = self
            .format
            .handlers
            .iter()
            .flatten()
            .find(|handler| *handler.name == *event.wire)
        else {
            let wire = event.wire.clone();
            self.delay(core, id, &mut entity, event, PAUSE_FOR_UNKNOWN);
            drop(entity);
            return self.warn(
                core,
                id,
                format_args!(
                    "it has no handler for the wire name {wire:?}, so that stored event waits"
                ),
            );
        };
        drop(entity);
        core.begin_turn(Route::to(id), handler.info);
        core.port.metrics.handled.add(1);
        core.gate.replace_receipt(Some(Receipt {
            actor: id,
            event: event.id,
        }));
        (handler.call)(id, slot, &event.json);
    }

    fn delay(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: StoredEvent,
        pause: Duration,
    ) {
        let change = Change::Delay {
            event,
            due: self.attachment.session().clock.now().after(pause),
        };
        entity.inbox.apply(&change);
        entity.journal.add_change(change);
        self.flush(core, id, entity);
    }

    /// The turn that handled this event has failed.
    pub fn use_up_try(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        event: EventId,
        failure: &Failure,
    ) {
        let Some(mut event) = entity.inbox.get(event).cloned() else {
            return;
        };
        event.tries = event.tries.saturating_add(1);
        if event.tries <= RETRIES {
            let pause = BACKOFF.delay(event.tries);
            return self.delay(core, id, entity, event, pause);
        }
        let what = format!(
            "the stored event {:?} was set aside after {} tries; see `store.set_aside()`: {}",
            event.wire,
            event.tries,
            failure.cause()
        );
        entity.journal.add_change(Change::SetAside {
            event,
            cause: failure.cause().to_string(),
        });
        let report = core.failure_of(id, None, Cause::error(what.into()));
        let announce = move |core: &Core, outcome: Result<(), &_>| {
            if outcome.is_ok() {
                core.shared.announce_failure(&report);
            }
        };
        entity
            .journal
            .hold(&mut vec![Output::Effect(Box::new(announce))]);
        self.flush(core, id, entity);
    }

    fn warn(&self, core: &Core, id: ActorId, what: std::fmt::Arguments<'_>) {
        let left_out = self
            .log_limit
            .borrow_mut()
            .admit(core.shared.clock.now_as_instant());
        if let Some((left_out, slot)) = left_out.zip(core.slots.get(id)) {
            let (actor, left_out) = (core.name_of(slot), (left_out > 0).then_some(left_out));
            tracing::warn!(target: "qb", actor = &*actor, %id, left_out, "{what}");
        }
    }
}
