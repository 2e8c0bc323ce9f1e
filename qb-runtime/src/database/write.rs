//! What some turns of one entity come to, as operations on rows. A backend applies them in the order of their fields.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::clock::Timestamp;
use super::error::StoreError;
use super::records::RecordChanges;
use super::rows::{EntityName, EventId, Revision, Schedule, Status, StoredEvent};
use crate::entity::Fence;

/// It is applied whole, or not at all.
pub struct Write {
    pub entity: EntityName,
    /// The write conflicts if the entity's row has another. `None` is no row.
    pub expected: Option<Revision>,
    /// In a cluster, it also conflicts if its shard has another epoch.
    #[cfg_attr(not(all(feature = "nats", feature = "postgres")), allow(dead_code))]
    pub fence: Option<Fence>,
    pub changes: Changes,
    /// About how much the database must write.
    pub bytes: usize,
}

#[derive(Clone, Default)]
pub enum StateChange {
    #[default]
    Keep,
    Put {
        version: u32,
        json: Arc<str>,
        /// The indexes whose entries agree with it.
        indexes: Arc<str>,
    },
    Delete,
}

/// All but `sent` are about the entity's own rows.
#[derive(Default)]
pub struct Changes {
    pub state: StateChange,
    /// The write conflicts if one of these is not there.
    pub consumed: Vec<EventId>,
    pub updated: BTreeMap<EventId, Update>,
    /// Deletes its reminders and what was set aside, but for steps of workflows. Makes all events that are `Behind` due,
    /// and empties the values of its request ids.
    pub forgets: bool,
    pub records: RecordChanges,
    /// By name.
    pub reminders: BTreeMap<Arc<str>, ReminderChange>,
    pub sent: Vec<(EntityName, StoredEvent)>,
    /// If the first waiting event of one of these senders is `Behind`, a page of those that are becomes due.
    pub unblocked: BTreeSet<Arc<str>>,
}

pub struct Update {
    pub schedule: Schedule,
    /// `None` leaves it as it is.
    pub cause: Option<Arc<str>>,
}

/// Deletes the reminder of a name, and then stores another unless the first was spared.
pub struct ReminderChange {
    /// See `spares`.
    pub spares_due_by: Option<Timestamp>,
    /// One that repeats with this period stays, and takes the new one's event.
    pub spares_period: Option<i64>,
    pub new: Option<StoredEvent>,
}

impl ReminderChange {
    /// It spares none.
    pub fn to(new: Option<StoredEvent>) -> Self {
        Self {
            spares_due_by: None,
            spares_period: None,
            new,
        }
    }

    /// Whether a reminder stays: for its period, or because it was due by `spares_due_by` and has yet to be handled.
    pub fn spares(&self, old: &StoredEvent) -> bool {
        let Schedule {
            status, due, tries, ..
        } = old.schedule;
        self.spares_period
            .is_some_and(|period| old.period == Some(period))
            || self.spares_due_by.is_some_and(|time| match status {
                Status::Timed => due <= time || tries > 0,
                status => matches!(status, Status::Postponed | Status::Unknown),
            })
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        matches!(self.state, StateChange::Keep)
            && !self.forgets
            && self.records.is_empty()
            && self.consumed.is_empty()
            && self.updated.is_empty()
            && self.reminders.is_empty()
            && self.sent.is_empty()
    }
}

impl Write {
    /// Each with the entity that it is for.
    pub fn inserts(&self) -> impl Iterator<Item = (&EntityName, &StoredEvent)> {
        let mut reminders = Vec::from_iter(
            self.changes
                .reminders
                .values()
                .filter_map(|change| change.new.as_ref()),
        );
        // Those that are due at the same time fire in the order in which they were set.
        reminders.sort_by_key(|event| event.sent);
        let sent = self.changes.sent.iter().map(|(to, event)| (to, event));
        reminders
            .into_iter()
            .map(|event| (&self.entity, event))
            .chain(sent)
    }
}

/// The states that a commit writes have its number as their revision. The inserts of its writes have the ids that
/// follow, in order, whether or not a write conflicts.
#[derive(Clone)]
pub struct Commit {
    pub number: i64,
    /// By which a database that gives `number` only in its answer can be asked about it.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    pub attempt: i64,
    /// The indices of the writes that were left out.
    pub conflicts: Vec<usize>,
}

impl Commit {
    pub fn new(number: i64, conflicts: Vec<usize>) -> Self {
        Self {
            number,
            attempt: number,
            conflicts,
        }
    }

    /// How many numbers a commit of these takes from the counter.
    pub fn numbers_for(writes: &[Arc<Write>]) -> i64 {
        1 + writes
            .iter()
            .map(|write| write.inserts().count() as i64)
            .sum::<i64>()
    }

    /// For each write of the commit with this number, the id of its first insert.
    pub fn first_ids(number: i64, writes: &[Arc<Write>]) -> impl Iterator<Item = EventId> {
        writes.iter().scan(number + 1, |next, write| {
            Some(std::mem::replace(
                next,
                *next + write.inserts().count() as i64,
            ))
        })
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
