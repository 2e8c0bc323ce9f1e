//! What a database must do to be a store.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::clock::Timestamp;
use super::error::StoreError;
use super::read::{Found, Head, Read};
use super::records::{Listed, Listing, Path, RecordPage, RecordQuery, Refresh};
use super::rows::{EntityName, EventId, EventRow, State, Status};
use super::scanner::Scan;
use super::write::{Commit, CommitError, Write};
use crate::entity::Key;

/// A reminder, or an event that waits for another try.
#[derive(Clone)]
pub struct Timed {
    pub key: Key,
    pub id: EventId,
    pub due: Timestamp,
    pub touched: Timestamp,
}

/// No count of a `Backlog` is higher, so reading one takes a bounded time.
pub const MAX_COUNT: usize = 10_000;
/// Of an event that an operator looks at.
pub const SHOWN_CHARS: usize = 4096;

/// The stored events of one name, as `EntitiesInfo` describes them.
#[derive(Default)]
pub struct Backlog {
    pub due: u64,
    /// With since when it has been due.
    pub oldest_due: Option<(Key, Timestamp)>,
    pub blocked: u64,
    pub unhandled: u64,
    pub set_aside: u64,
    pub set_aside_example: Option<EventRow>,
}

#[cfg(all(feature = "nats", feature = "postgres"))]
const NEEDS_POSTGRES: &str =
    "a cluster needs `Store::postgres`, since all its hosts use one database";

/// Keeps other processes from claiming the same entities, until it is dropped.
pub type Claim = Box<dyn Claimed>;

pub trait Claimed: Send + Sync {
    /// Whether no process outside a cluster can have taken the entities. It does not block.
    fn is_certain(&self) -> bool {
        true
    }
}

/// Its calls block, and are never made on a core.
pub trait Backend: Send {
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError>;

    /// A claim that the other hosts of a cluster have too. It makes the rows of the shards if they are not there.
    #[cfg(all(feature = "nats", feature = "postgres"))]
    fn claim_shared(&mut self, _cluster: &str, _entities: &str) -> Result<Claim, StoreError> {
        Err(StoreError::new(NEEDS_POSTGRES))
    }

    /// The leases of a cluster, on a connection of their own.
    #[cfg(all(feature = "nats", feature = "postgres"))]
    fn leases(&mut self, _cluster: &str) -> Result<Box<dyn super::leases::Leases>, StoreError> {
        Err(StoreError::new(NEEDS_POSTGRES))
    }

    /// For each scan, whether it may find anything that is due by `until`.
    fn have_events(&mut self, scans: &[&Scan], _until: Timestamp) -> Result<Vec<bool>, StoreError> {
        Ok(vec![true; scans.len()])
    }

    /// For each event, with the name of its entities, whether it is still there. Only a cluster asks.
    fn are_stored(&mut self, events: &[(Arc<str>, EventId)]) -> Result<Vec<bool>, StoreError> {
        Ok(vec![false; events.len()])
    }

    /// An answer for each, in their order. Once those hold about `ROUND_BYTES`, the rest may be `None`, for another round.
    fn read(&mut self, reads: &[&Read], now: Timestamp) -> Vec<Option<Result<Found, StoreError>>>;

    /// The first waiting event of each sender, among those for its entity.
    fn heads(
        &mut self,
        senders: &[(EntityName, Arc<str>)],
    ) -> Result<Vec<Option<Head>>, StoreError>;

    /// One transaction, on disk when it returns. There is at least one write, and at most one for each entity.
    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError>;

    /// Makes sure that a commit which is in doubt is no longer running, and says whether it was applied. If so, it
    /// has its number afterwards.
    fn was_applied(
        &mut self,
        writes: &[Arc<Write>],
        commit: &mut Commit,
    ) -> Result<bool, StoreError>;

    /// A page of the keys that have events which are `Ready`, or else `Postponed`, in an order of the store's own.
    fn keys_with(
        &mut self,
        status: Status,
        scan: &Scan,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError>;

    /// A page of the timed events, in order of due time and id. It may end after the first that is due after `until`.
    fn timed(
        &mut self,
        scan: &Scan,
        after: (Timestamp, EventId),
        until: Timestamp,
    ) -> Result<Vec<Timed>, StoreError>;

    /// Moves the times of these events back by `step`, unless they have been touched since they were read.
    fn shift(&mut self, entities: &str, events: &[Timed], step: Duration)
    -> Result<(), StoreError>;

    /// Makes a page of the `Unknown` events with these wire names due. Returns how many there were.
    fn revive(&mut self, scan: &Scan, wires: &[&'static str]) -> Result<usize, StoreError>;

    /// A page of the events that have been set aside, in order of id and of their entities' name. It ends once it has `PAGE_BYTES`.
    fn set_aside(&mut self, after: (EventId, &str)) -> Result<Vec<EventRow>, StoreError>;

    /// Makes an event that was set aside due with all its tries, or deletes it and unblocks its sender. A workflow's
    /// step becomes its `runs::discarded` answer instead. Returns whether it was still set aside.
    fn settle(&mut self, row: &EventRow, retries: bool) -> Result<bool, StoreError>;

    /// A page for each, which ends once it has `max_bytes`.
    fn records(
        &mut self,
        queries: &[(EntityName, RecordQuery)],
        max_bytes: usize,
    ) -> Result<Vec<RecordPage>, StoreError>;

    /// In order of rank and key.
    fn list(&mut self, listing: &Listing) -> Result<Vec<Listed>, StoreError>;

    /// How many `list` would give without its limit.
    fn count(&mut self, listing: &Listing) -> Result<u64, StoreError>;

    /// Deletes the records that `list` would give, and counts them.
    fn delete_listed(&mut self, listing: &Listing) -> Result<usize, StoreError>;

    /// Each text that the column `indexes` has for these entities.
    fn index_sets(&mut self, entities: &str) -> Result<Vec<String>, StoreError>;

    /// Some of the states that have this text there: `PAGE_LEN`, or fewer once they have `ROUND_BYTES`.
    fn states_with(
        &mut self,
        entities: &str,
        indexes: &str,
    ) -> Result<Vec<(Key, State)>, StoreError>;

    /// Says for each whether its entries were written.
    fn refresh(&mut self, states: &[Refresh]) -> Result<Vec<bool>, StoreError>;

    /// The names of all entities that it has.
    fn names(&mut self) -> Result<Vec<String>, StoreError>;

    fn backlog(&mut self, entities: &str, now: Timestamp) -> Result<Backlog, StoreError>;

    /// A page of each of the entity's queues, so an event may come twice. Its JSON may be cut to `SHOWN_CHARS`.
    fn events_of(&mut self, entity: &EntityName) -> Result<Vec<EventRow>, StoreError>;

    fn count_records(
        &mut self,
        entity: &EntityName,
        paths: &Range<Path>,
    ) -> Result<u64, StoreError>;

    /// A number that changes when an operator in another process has made events due. `None` if there can be none.
    fn outside_changes(&mut self) -> Result<Option<i64>, StoreError> {
        Ok(None)
    }

    /// Writes a consistent copy to an empty file, as a SQLite store. `progress` is given the share that is done.
    #[cfg(feature = "sqlite")]
    fn back_up(
        &mut self,
        _file: &std::path::Path,
        _progress: &(dyn Fn(f64) + Sync),
    ) -> Result<(), StoreError> {
        unreachable!("only a store that has connections is backed up")
    }

    /// A second connection, if it has connections.
    fn another(&mut self) -> Result<Option<Box<dyn Backend>>, StoreError> {
        Ok(None)
    }

    /// When an event was last touched. A simulator's clock begins no earlier.
    fn last_touched(&mut self) -> Result<Timestamp, StoreError>;

    /// Leaves no copy of what `forget` has deleted, as far as the database lets its client see to that.
    fn erase_forgotten(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}
