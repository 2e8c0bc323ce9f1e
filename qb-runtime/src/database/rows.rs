//! What is stored of an entity and of an event.

use std::sync::Arc;

use super::clock::Timestamp;
use crate::entity::Key;

/// Revisions and event ids come from one counter, so none ever repeats in a store.
pub type Revision = i64;
pub type EventId = i64;

/// A cluster's shard is `shard_of` a key, modulo that cluster's number of shards.
pub const SHARDS: u16 = 256;

pub fn shard_of(key: &Key) -> i16 {
    (key.stable_hash() % u64::from(SHARDS)) as i16
}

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

/// Which of its entity's queues an event is in. Each is read from its front, so no read passes over what it cannot use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Ready,
    /// A reminder, or an event that waits for another try.
    Timed,
    /// An earlier event of its sender is waiting. The first of a sender's waiting events never has this status.
    Behind,
    /// The program that read it had no handler for its wire name.
    Unknown,
    /// It is not tried again unless somebody retries it.
    Halted,
    /// Its entity was in a state that has no handler for it.
    Postponed,
    /// Like `Halted`, but its sender's later events go on.
    GivenUp,
}

impl Status {
    const ALL: [Self; 7] = [
        Self::Ready,
        Self::Timed,
        Self::Behind,
        Self::Unknown,
        Self::Halted,
        Self::Postponed,
        Self::GivenUp,
    ];

    /// Whether the later events of its sender wait for it.
    pub fn is_waiting(self) -> bool {
        matches!(
            self,
            Self::Timed | Self::Behind | Self::Unknown | Self::Halted
        )
    }

    /// As the column `status` has it.
    pub fn as_str(self) -> &'static str {
        [
            "ready",
            "timed",
            "behind",
            "unknown",
            "halted",
            "postponed",
            "given_up",
        ][self as usize]
    }

    /// An event whose status has been damaged is left alone.
    #[cfg_attr(not(any(feature = "sqlite", feature = "postgres")), expect(dead_code))]
    pub fn named(name: &str) -> Self {
        Self::ALL
            .into_iter()
            .find(|status| status.as_str() == name)
            .unwrap_or(Self::Halted)
    }
}

/// The part of a stored event that changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Schedule {
    pub status: Status,
    /// It counts only while the event is `Timed`.
    pub due: Timestamp,
    /// When this was last written.
    pub touched: Timestamp,
    /// How often its handler has failed.
    pub tries: u32,
    /// How many runs of the program have begun with it and not finished it.
    pub crashes: u32,
}

impl Schedule {
    /// The values of `schedule_columns`.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub fn columns(&self) -> (&'static str, i64, i64, i64, i64) {
        (
            self.status.as_str(),
            self.due.0,
            self.touched.0,
            self.tries.into(),
            self.crashes.into(),
        )
    }
}

#[derive(Clone)]
pub struct StoredEvent {
    /// 0 until it is committed.
    pub id: EventId,
    /// `entities/key`. A reminder has none.
    pub sender: Option<Arc<str>>,
    pub reminder: Option<Arc<str>>,
    /// Where its reply goes, if it was asked.
    pub asker: Option<Arc<str>>,
    pub wire: Arc<str>,
    pub json: Arc<[u8]>,
    /// In microseconds, for a reminder that repeats. It is due at whole periods from `sent`.
    pub period: Option<i64>,
    /// The W3C trace context of its sender.
    pub trace: Option<Arc<str>>,
    /// When it was sent. No two events of one engine have the same, so it orders them with those that are not stored.
    pub sent: Timestamp,
    pub schedule: Schedule,
}

impl StoredEvent {
    /// For a reminder that repeats.
    pub fn next_time_after(&self, now: Timestamp) -> Option<Timestamp> {
        let period = self.period.filter(|&period| period > 0)?;
        Some(Timestamp(now.0.saturating_add(
            period - now.0.saturating_sub(self.sent.0).rem_euclid(period),
        )))
    }

    /// Whether it is the request of a workflow's step. Its `asker` is then a `StepAddress`.
    pub fn is_step(&self) -> bool {
        self.asker
            .as_ref()
            .is_some_and(|asker| asker.starts_with('{'))
    }
}

/// All that is stored of an event.
#[derive(Clone)]
pub struct EventRow {
    pub entity: EntityName,
    pub event: StoredEvent,
    /// Its last failure, once it has been set aside.
    pub cause: Option<Arc<str>>,
}
