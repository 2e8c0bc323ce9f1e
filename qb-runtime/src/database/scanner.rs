//! Finds the keys of one name that have events due: those left by an earlier run, and reminders as their time comes.

use std::sync::Arc;
use std::time::Duration;

use super::backend::Backend;
use super::clock::Timestamp;
use super::error::StoreError;
use super::read::PAGE_LEN;
use super::records::Listing;
use super::rows::{EventId, Schedule, Status, shard_of};
use super::runs;
use crate::entity::Key;

/// A place among the timed events.
type Cursor = (Timestamp, EventId);

const START: Cursor = (Timestamp::NONE, EventId::MAX);

/// Has a scanner look at everything again.
#[derive(Clone)]
pub struct Scan {
    pub entities: Arc<str>,
    /// The wire names that this program handles, if it may have keys that another program had before.
    pub new_owner_of: Option<Arc<[&'static str]>>,
    /// In a cluster, the values of `shard_of` whose keys are this host's, in order.
    pub shards: Option<Arc<[i16]>>,
}

impl Scan {
    pub fn has(&self, key: &Key) -> bool {
        self.shards
            .as_ref()
            .is_none_or(|shards| shards.binary_search(&shard_of(key)).is_ok())
    }

    pub fn looks_for_runs(&self) -> bool {
        self.new_owner_of
            .as_ref()
            .is_some_and(|wires| wires.contains(&runs::ANSWER))
    }
}

pub struct Scanner {
    /// The one that is under way, or was last.
    scan: Scan,
    /// One to begin once all that is due has been found.
    next: Option<Scan>,
    phase: Phase,
    /// Every timed event up to this one has been announced.
    announced: Cursor,
    /// When to read next, if ever.
    pub next_read: Option<Timestamp>,
    /// How far the system's clock was last set back.
    step: Duration,
    /// While events that were timed before that step are being moved: how far that has come.
    shifted: Option<Cursor>,
}

enum Phase {
    Reviving,
    /// After this key.
    Keys(Status, Option<Key>),
    /// The runs of workflows that were at work, or paused.
    Runs(Listing),
    Timed,
}

impl Scanner {
    /// It reads nothing until it is restarted, or hears of a timed event.
    pub fn idle(scan: Scan) -> Self {
        Self {
            phase: Phase::Timed,
            next_read: None,
            ..Self::new(scan)
        }
    }

    pub fn set_shards(&mut self, shards: Option<Arc<[i16]>>) {
        self.scan.shards = shards;
    }

    fn new(scan: Scan) -> Self {
        Self {
            scan,
            next: None,
            phase: Phase::Reviving,
            announced: START,
            next_read: Some(Timestamp::NONE),
            step: Duration::ZERO,
            shifted: None,
        }
    }

    pub fn entities(&self) -> &Arc<str> {
        &self.scan.entities
    }

    pub fn restart(&mut self, mut scan: Scan, now: Timestamp) {
        scan.new_owner_of = scan.new_owner_of.or_else(|| self.next.take()?.new_owner_of);
        if self.next_read.is_some_and(|next| next <= now) {
            self.next = Some(scan);
        } else {
            *self = Self {
                step: self.step,
                shifted: self.shifted,
                ..Self::new(scan)
            };
        }
    }

    /// The system's clock has been set back. A delay that was counted from its old reading would now be longer by `step`.
    pub fn clock_was_set_back(&mut self, step: Duration) {
        (self.step, self.shifted, self.next_read) = (step, Some(START), Some(Timestamp::NONE));
    }

    /// An event that was announced is not due after all if the clock has gone back, however little.
    pub fn follow_clock(&mut self, now: Timestamp) {
        if now < self.announced.0 {
            (self.announced, self.next_read) = ((now, EventId::MAX), Some(Timestamp::NONE));
        }
    }

    /// A timed event has been stored. Returns `false` if the scan has passed its time, and will not find it.
    pub fn expect(&mut self, schedule: &Schedule, now: Timestamp) -> bool {
        self.follow_clock(now);
        if schedule.touched > now {
            self.clock_was_set_back(self.step);
        }
        let is_ahead = schedule.due > self.announced.0;
        if is_ahead {
            self.next_read = Some(self.next_read.unwrap_or(Timestamp::NEVER).min(schedule.due));
        }
        is_ahead
    }

    /// Reads one page.
    pub fn read(
        &mut self,
        backend: &mut dyn Backend,
        now: Timestamp,
    ) -> Result<Vec<Key>, StoreError> {
        if let Some(cursor) = self.shifted {
            return self.shift(backend, cursor, now).map(|()| Vec::new());
        }
        let (scan, new_owner_of) = (&self.scan, &self.scan.new_owner_of);
        match &self.phase {
            Phase::Reviving => {
                let revived = new_owner_of
                    .as_ref()
                    .map(|wires| backend.revive(scan, wires));
                if revived.transpose()? != Some(PAGE_LEN) {
                    self.phase = Phase::Keys(Status::Ready, None);
                }
                Ok(Vec::new())
            }
            Phase::Keys(status, last) => {
                let keys = backend.keys_with(*status, scan, last.as_ref())?;
                self.phase = match *status {
                    status if keys.len() == PAGE_LEN => Phase::Keys(status, keys.last().cloned()),
                    Status::Ready if new_owner_of.is_some() => Phase::Keys(Status::Postponed, None),
                    _ if scan.looks_for_runs() => Phase::Runs(Listing::of_ranks(
                        &scan.entities,
                        runs::to_resume(),
                        PAGE_LEN,
                    )),
                    _ => Phase::Timed,
                };
                Ok(keys)
            }
            Phase::Runs(listing) => {
                let (page, mut rest) = (backend.list(listing)?, listing.clone());
                self.phase = page.get(PAGE_LEN - 1).map_or(Phase::Timed, |last| {
                    rest.go_past(last);
                    Phase::Runs(rest)
                });
                Ok(page
                    .into_iter()
                    .map(|run| run.key)
                    .filter(|key| scan.has(key))
                    .collect())
            }
            Phase::Timed => self.read_timed(backend, now),
        }
    }

    fn read_timed(
        &mut self,
        backend: &mut dyn Backend,
        now: Timestamp,
    ) -> Result<Vec<Key>, StoreError> {
        let mut page = backend.timed(&self.scan, self.announced, now)?;
        let due = page.partition_point(|timed| timed.due <= now);
        self.next_read = page
            .get(due)
            .map(|next| next.due)
            .or((due == PAGE_LEN).then_some(now));
        page.truncate(due);
        if let Some(last) = page.last() {
            self.announced = (last.due, last.id);
        }
        if let Some(scan) = self.next.take() {
            self.restart(scan, now);
        }
        Ok(page.into_iter().map(|timed| timed.key).collect())
    }

    /// An event that seems to have been timed in the future was timed before the step, and keeps its delay.
    fn shift(
        &mut self,
        backend: &mut dyn Backend,
        after: Cursor,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let mut page = backend.timed(&self.scan, after, Timestamp::NEVER)?;
        let next = page.get(PAGE_LEN - 1).map(|last| (last.due, last.id));
        page.retain(|timed| timed.touched > now && timed.touched.before(self.step) <= now);
        if !page.is_empty() {
            backend.shift(self.entities(), &page, self.step)?;
        }
        (self.shifted, self.announced) = (next, START);
        Ok(())
    }
}
