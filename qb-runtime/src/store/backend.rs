//! What a database must do to be a store, and the data that goes in and out.

use std::any::Any;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::clock::Timestamp;
use super::error::StoreError;
use crate::entity::{Fence, Key};

/// One read gives at most this many events or keys.
pub const PAGE_LEN: usize = 256;
/// One read of events ends once it has this much.
pub const PAGE_BYTES: usize = 1 << 20;

/// Revisions and event ids come from one counter, so none ever repeats in a store.
pub type Revision = i64;
pub type EventId = i64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntityName {
    pub entities: Arc<str>,
    pub key: Key,
}

#[derive(Clone)]
pub struct State {
    pub revision: Revision,
    pub version: i64,
    pub json: Vec<u8>,
}

#[derive(Clone)]
pub struct StoredEvent {
    pub id: EventId,
    /// `entities/key`. A reminder has none.
    pub sender: Option<Arc<str>>,
    pub reminder: Option<Arc<str>>,
    pub wire: Arc<str>,
    pub json: Arc<[u8]>,
    /// How often its handler has failed.
    pub tries: u32,
}

/// An entity's events that are due, oldest first, without those of a sender whose first event is delayed.
#[derive(Default)]
pub struct Events {
    pub events: Vec<StoredEvent>,
    pub has_more: bool,
    /// Some sender's first event is delayed.
    pub is_blocked: bool,
}

impl Events {
    /// Takes one page.
    pub fn collect<E>(
        all: impl Iterator<Item = Result<StoredEvent, E>>,
        is_blocked: bool,
    ) -> Result<Self, E> {
        let (mut page, mut bytes) = (
            Self {
                is_blocked,
                ..Self::default()
            },
            0,
        );
        for event in all {
            page.has_more = page.events.len() == PAGE_LEN || bytes >= PAGE_BYTES;
            if page.has_more {
                break;
            }
            let event = event?;
            bytes += event.json.len();
            page.events.push(event);
        }
        Ok(page)
    }
}

pub struct Loaded {
    pub state: Option<State>,
    pub events: Events,
}

#[derive(Clone, Default)]
pub enum StateChange {
    #[default]
    Keep,
    Put {
        version: u32,
        json: Arc<str>,
    },
    Delete,
}

pub struct NewEvent {
    pub to: EntityName,
    pub sender: Option<Arc<str>>,
    /// It replaces the reminder of this name.
    pub reminder: Option<Arc<str>>,
    pub due: Timestamp,
    pub wire: Arc<str>,
    pub json: Arc<[u8]>,
}

impl NewEvent {
    pub fn stored_as(&self, id: EventId) -> StoredEvent {
        StoredEvent {
            id,
            sender: self.sender.clone(),
            reminder: self.reminder.clone(),
            wire: self.wire.clone(),
            json: self.json.clone(),
            tries: 0,
        }
    }
}

/// Each is about the writing entity's own events, but for the target of an `Insert`.
pub enum Change {
    Insert(NewEvent),
    /// The write conflicts if the event is not there.
    Consume(EventId),
    Delay {
        event: StoredEvent,
        due: Timestamp,
    },
    SetAside {
        event: StoredEvent,
        cause: String,
    },
    CancelReminder(Arc<str>),
    CancelReminders,
}

/// All that some turns of one entity have changed. It is applied whole, or not at all.
pub struct Write {
    pub entity: EntityName,
    /// The write conflicts if the entity's row has another. `None` is no row.
    pub expected: Option<Revision>,
    /// In a cluster, it also conflicts if its shard has another epoch.
    #[cfg_attr(not(all(feature = "nats", feature = "postgres")), allow(dead_code))]
    pub fence: Option<Fence>,
    pub state: StateChange,
    pub changes: Vec<Change>,
}

impl Write {
    pub fn inserts(&self) -> impl Iterator<Item = &NewEvent> {
        self.changes.iter().filter_map(|change| match change {
            Change::Insert(event) => Some(event),
            _ => None,
        })
    }
}

/// The states that a commit writes have its number as their revision. The inserts of its writes have the ids that
/// follow, in order, whether or not a write conflicts.
#[derive(Clone)]
pub struct Commit {
    pub number: i64,
    /// The indices of the writes that were left out.
    pub conflicts: Vec<usize>,
}

#[cfg(any(feature = "sqlite", feature = "postgres"))]
impl Commit {
    /// How many numbers a commit of these takes from the counter.
    pub fn numbers_for(writes: &[Arc<Write>]) -> i64 {
        1 + writes
            .iter()
            .map(|write| write.inserts().count() as i64)
            .sum::<i64>()
    }
}

pub struct CommitError {
    pub error: StoreError,
    /// What it did, if it may have been applied all the same.
    pub in_doubt: Option<Commit>,
}

impl From<StoreError> for CommitError {
    fn from(error: StoreError) -> Self {
        Self {
            error,
            in_doubt: None,
        }
    }
}

/// A reminder, or an event that waits for another try.
pub struct Delayed {
    pub due: Timestamp,
    pub id: EventId,
    pub key: Key,
}

pub struct GivenUp {
    pub entity: EntityName,
    pub event: StoredEvent,
    pub cause: String,
}

/// All that is stored of an event, to be copied to another store.
#[cfg(all(feature = "postgres", feature = "sqlite"))]
pub struct EventRow {
    pub entity: EntityName,
    pub event: StoredEvent,
    pub due: Timestamp,
    pub cause: Option<String>,
}

/// Keeps other processes from claiming the same entities, until it is dropped.
pub type Claim = Box<dyn Any + Send>;

/// Its calls block, and are never made on a core.
pub trait Backend: Any + Send {
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError>;

    fn state(&mut self, entity: &EntityName) -> Result<Option<State>, StoreError>;

    /// Leaves out those in `skip`.
    fn events(
        &mut self,
        entity: &EntityName,
        now: Timestamp,
        skip: &FxHashSet<EventId>,
    ) -> Result<Events, StoreError>;

    /// The state and the first events of each, in their order.
    fn load(&mut self, entities: &[EntityName], now: Timestamp) -> Vec<Result<Loaded, StoreError>> {
        let load = |entity| {
            Ok(Loaded {
                state: self.state(entity)?,
                events: self.events(entity, now, &FxHashSet::default())?,
            })
        };
        entities.iter().map(load).collect()
    }

    /// `events` for each, in their order.
    fn fetch(
        &mut self,
        all: &[(&EntityName, &FxHashSet<EventId>)],
        now: Timestamp,
    ) -> Vec<Result<Events, StoreError>> {
        all.iter()
            .map(|(entity, skip)| self.events(entity, now, skip))
            .collect()
    }

    /// One transaction, on disk when it returns. There is at least one write, and at most one for each entity.
    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError>;

    /// Makes sure that a commit which is in doubt is no longer running, and says whether it was applied.
    fn was_applied(&mut self, writes: &[Arc<Write>], commit: &Commit) -> Result<bool, StoreError>;

    /// A page of the keys that have events without a delay, in an order of the store's own.
    fn keys_with_events(
        &mut self,
        entities: &str,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError>;

    /// A page of the events with a delay, in order of due time and id. It may end after the first that is not due.
    fn delayed(
        &mut self,
        entities: &str,
        after: (Timestamp, EventId),
        now: Timestamp,
    ) -> Result<Vec<Delayed>, StoreError>;

    fn given_up(&mut self) -> Result<Vec<GivenUp>, StoreError>;

    /// Makes an event that was given up due again, or deletes it. Returns whether it was still given up.
    fn settle(
        &mut self,
        entity: &EntityName,
        id: EventId,
        retries: bool,
    ) -> Result<bool, StoreError>;
}
