//! Request ids: finds out whether an entity has had one, and answers a repeat from its record.
//!
//! The look-up begins as the request joins the line, so those of a busy entity share round trips. An entity with few ids
//! keeps their hashes, and needs none for a new id.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::answering::Caller;
use super::built_in::{BuiltIn, ONCE, Once};
use super::features::Awake;
use super::status::Status;
use super::storage::{DurableEntity, DurableStorage};
use crate::actor::request_record;
use crate::database::records::{
    IDS, Path, Record, RecordQuery, expiry_in, expiry_rank, following, path, starting_with,
};
use crate::database::runs::{Outcome, Remembered, RunId, to_json};
use crate::database::{Found, Operation, Purpose, Query, Read, StoreError, StoredEvent};
use crate::entity::{Directory, Key};
use crate::outcome::{ActorId, AskError, AskErrorKind};
use crate::scheduler::{Core, CoreSlot, InFlight, PooledRecord, Promise, ReplyTo, Route};

const MAX_HASHES: usize = 1024;
const PAUSE_AFTER_FAILED_LOOKUP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ids {
    /// What the store has, for requests that are in line. Any may be dropped, and is then looked up again.
    lookups: HashMap<Arc<str>, Option<Lookup>>,
    hashes: HashSet<u32>,
    coverage: Coverage,
    /// The entity takes no event until the one at its front has been looked up.
    is_paused: bool,
}

type Lookup = Result<Option<Record>, StoreError>;

/// How many of the entity's ids are in `Ids::hashes`.
#[derive(Clone, Copy, Default, PartialEq)]
enum Coverage {
    #[default]
    Unused,
    /// An entity that gets one request is spared the read.
    UsedOnce,
    Reading,
    All,
    TooMany,
}

fn hash_of(path: &[u8]) -> u32 {
    crate::entity::stable_hash(path) as u32
}

impl Ids {
    fn add_hash(&mut self, path: &[u8]) {
        if self.coverage != Coverage::TooMany
            && self.hashes.insert(hash_of(path))
            && self.hashes.len() > MAX_HASHES
        {
            (self.coverage, self.hashes) = (Coverage::TooMany, HashSet::new());
        }
    }
}

impl DurableEntity {
    /// `None` if only the store can tell.
    fn known_record(&mut self, path: &Path) -> Option<Option<Record>> {
        let unconfirmed = self
            .journal
            .unconfirmed()
            .filter_map(|changes| changes.records.changed.get(path))
            .last()
            .cloned();
        let ids = &self.extras().ids;
        unconfirmed.or(
            (ids.coverage == Coverage::All && !ids.hashes.contains(&hash_of(path))).then_some(None),
        )
    }
}

impl DurableStorage {
    /// Returns whether the result is in. It begins the look-up if need be.
    fn look_up(
        &self,
        core: &Core,
        actor: ActorId,
        entity: &mut DurableEntity,
        id: &Arc<str>,
    ) -> bool {
        let path = path(&[IDS, id]);
        if entity.known_record(&path).is_some() {
            return true;
        }
        let ids = &mut entity.extras().ids;
        if let Some(lookup) = ids.lookups.get(id) {
            return lookup.is_some();
        }
        ids.lookups.insert(id.clone(), None);
        let before = ids.coverage;
        ids.coverage = match before {
            Coverage::Unused => Coverage::UsedOnce,
            Coverage::UsedOnce => Coverage::Reading,
            other => other,
        };
        let all = RecordQuery {
            paths: starting_with(IDS),
            limit: MAX_HASHES,
            has_values: false,
        };
        let own = RecordQuery::page_of(path.clone()..following(&path));
        for (purpose, records) in (before == Coverage::UsedOnce)
            .then_some((Purpose::AllIds, all))
            .into_iter()
            .chain([(Purpose::Id(id.clone()), own)])
        {
            let read = Read {
                entity: entity.name.clone(),
                query: Query::Records(purpose),
                skip: Default::default(),
                records: Some(records),
            };
            entity.reads.push(InFlight::new(core));
            self.attachment
                .session()
                .submit(actor, Operation::Read(read));
        }
        false
    }

    pub(super) fn looked_up(
        &self,
        core: &Core,
        actor: ActorId,
        id: Option<&str>,
        found: Result<Box<Found>, StoreError>,
    ) {
        let Some(cell) = self.entity(actor) else {
            return;
        };
        let mut entity = cell.borrow_mut();
        let (_in_flight, is_full) = (
            entity.reads.pop(),
            matches!(entity.status(), Status::Paused),
        );
        let ids = &mut entity.extras().ids;
        match (id, found.map(|found| found.records)) {
            (Some(id), page) => {
                let record = |stored: crate::database::records::StoredRecord| Record {
                    rank: stored.rank,
                    value: String::from_utf8_lossy(&stored.value).into_owned(),
                };
                if let Some(lookup) = ids.lookups.get_mut(id) {
                    lookup.get_or_insert(page.map(|mut page| page.records.pop().map(record)));
                }
            }
            (None, Ok(page)) if ids.coverage == Coverage::Reading && !page.has_more => {
                ids.coverage = Coverage::All;
                page.records
                    .iter()
                    .for_each(|record| ids.add_hash(&record.path));
            }
            (None, _) => ids.coverage = Coverage::TooMany,
        }
        if std::mem::take(&mut ids.is_paused) {
            core.set_paused(actor, is_full);
        }
        drop(entity);
        self.advance(core, actor, &cell);
    }

    /// Whether a stored event can be handled now, as far as its id goes. If not, `advance` is called when it can.
    pub(super) fn has_looked_up(
        &self,
        core: &Core,
        actor: ActorId,
        entity: &mut DurableEntity,
        event: &StoredEvent,
    ) -> bool {
        let Some(Once { id, .. }) = (*event.wire == *ONCE)
            .then(|| serde_json::from_slice(&event.json).ok())
            .flatten()
        else {
            return true;
        };
        let is_in = self.look_up(core, actor, entity, &id);
        let lookups = &mut entity.extras().ids.lookups;
        if let Some(Some(Err(_))) = lookups.get(&id) {
            lookups.remove(&id);
            self.wake_after(core, entity.name.key.clone(), PAUSE_AFTER_FAILED_LOOKUP);
            return false;
        }
        is_in
    }

    /// Stores the id with the turn in progress: with its outcome, or else with its run until that has one.
    pub fn remember(
        &self,
        entity: &mut DurableEntity,
        once: Once,
        outcome: Option<Outcome>,
        run: Option<RunId>,
    ) {
        let path = path(&[IDS, &once.id]);
        let rank = outcome
            .is_some()
            .then(|| expiry_rank(self.now().after(self.set().remember)));
        let ids = &mut entity.extras().ids;
        ids.lookups.remove(&once.id);
        ids.add_hash(&path);
        let value = to_json(&Remembered {
            wire: once.wire,
            request: once.request,
            outcome,
            run,
        });
        entity
            .turn
            .get_or_insert_default()
            .records
            .put(path, Record { rank, value });
    }
}

pub(super) fn expect(once: &Once, actor: ActorId) {
    Core::running(|core| {
        let directory = Directory::of(core, actor)?;
        let (storage, key): (&DurableStorage, Key) =
            (directory.storage()?, directory.key_of(actor)?);
        Some(storage.look_up(
            core,
            actor,
            &mut storage.entity_or_waking(actor, &key).borrow_mut(),
            &once.id,
        ))
    });
}

pub(super) fn handle(actor: ActorId, _: &CoreSlot, once: Once, reply: ReplyTo) {
    let reply = Promise::new(reply);
    Awake::with(actor, |awake| awake.serve_once(once, Caller::Json(reply)));
}

impl Awake<'_> {
    pub(super) fn serve_once(self, once: Once, caller: Caller) {
        let Self {
            core,
            storage,
            id,
            slot,
            ..
        } = self;
        let mut entity = self.entity.borrow_mut();
        if !storage.look_up(core, id, &mut entity, &once.id) {
            entity.extras().ids.is_paused = true;
            core.port().metrics.handled.add(-1);
            core.add_to_front(
                id,
                [once.into_record(
                    Route {
                        target: id,
                        sender: core.turn().sender(),
                    },
                    caller,
                )],
            );
            return core.set_paused(id, true);
        }
        let known = entity.known_record(&path(&[IDS, &once.id]));
        let lookups = &mut entity.extras().ids.lookups;
        let looked_up = lookups.remove(&once.id).flatten();
        // What is left is for requests that were turned away while they waited.
        if slot
            .extension()
            .is_none_or(|extension| extension.backlog.is_empty())
        {
            *lookups = HashMap::new();
        }
        drop(entity);
        let is_live = |record: &Record| {
            record
                .rank
                .as_deref()
                .and_then(expiry_in)
                .is_none_or(|expiry| expiry > storage.now())
        };
        let record = known
            .map(Ok)
            .or(looked_up)
            .expect("the result is in")
            .map(|record| record.filter(is_live));
        let refuse = |why: String| Err(AskError::refused(why.into()).without_effect());
        let result = match (record, storage.format.handler(&once.wire)) {
            (Ok(None), Some(handler)) => {
                return self.serve(
                    handler,
                    once.request.clone().get().as_bytes(),
                    Some(once),
                    caller,
                );
            }
            (Err(error), _) => Err(AskError::explained(
                AskErrorKind::Unavailable,
                format!("was not handled: its id could not be looked up: {error}"),
            )),
            (_, None) => {
                let why = format!(
                    "was not handled: its host has no handler for the wire name {:?}, and may run another version",
                    once.wire
                );
                Err(AskError::explained(AskErrorKind::Unhandled, why).without_effect())
            }
            (Ok(Some(record)), _) if record.value.is_empty() => refuse(format!(
                "its id {:?} was used before the entity was forgotten, and that reply is erased",
                once.id
            )),
            (Ok(Some(record)), Some(handler)) => {
                let value_of = |request: &crate::database::runs::Json| {
                    (handler.fingerprint)(request.get().as_bytes()).ok()
                };
                let is_same = |first: &Remembered| {
                    first.wire == once.wire
                        && (first.request.get() == once.request.get()
                            || value_of(&first.request)
                                .is_some_and(|value| Some(value) == value_of(&once.request)))
                };
                match serde_json::from_str::<Remembered>(&record.value) {
                    Ok(first) if !is_same(&first) => refuse(format!(
                        "its id {:?} has been used for another request: choose a new one",
                        once.id
                    )),
                    Ok(Remembered {
                        outcome: Some(outcome),
                        ..
                    }) => outcome.into_result(),
                    Ok(Remembered { run: Some(run), .. }) => {
                        return self.read_only_turn(|| self.join(run, caller));
                    }
                    _ => refuse(format!(
                        "its id {:?} has been used, and its record cannot be read",
                        once.id
                    )),
                }
            }
        };
        self.read_only_turn(|| self.answer(caller, result));
    }
}

impl Once {
    /// For a request that is not stored, and must wait.
    pub(super) fn into_record(self, route: Route, caller: Caller) -> PooledRecord {
        let Caller::Json(reply) = caller else {
            unreachable!("any other request is a stored event");
        };
        PooledRecord::new(
            route,
            request_record::<BuiltIn, Self>(self, reply.into_reply_to()),
        )
    }
}
