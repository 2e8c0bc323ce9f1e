//! The writes that wait for a commit: which go together, and when they are tried again.
//!
//! A batch that fails in a way that may be due to its writes is halved until one write fails alone. That one becomes a
//! *suspect*, and shares commits only with other suspects. Batches double again while they succeed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::session::OperationId;
use super::write::Write;
use crate::ask::Backoff;
use crate::outcome::ActorId;
use crate::sys::Time;

pub const BACKOFF: Backoff =
    Backoff::exponential(Duration::from_millis(2), Duration::from_millis(250));
const MAX_WRITES: usize = 8192;
/// A larger write has a commit of its own.
const MAX_BYTES: usize = 4 << 20;
/// Twice as large a batch as one that took this long might exceed the database's time limit.
const SLOW: Duration = Duration::from_millis(1500);

/// Who waits for a write, and how that has fared.
pub struct Waiter {
    pub ticket: OperationId,
    pub actor: ActorId,
    /// How often it has failed alone.
    failures: u32,
    not_before: Time,
}

/// Writes that are committed together.
pub struct Batch {
    pub writes: Vec<Arc<Write>>,
    pub waiters: Vec<Waiter>,
    is_suspect: bool,
    pub began: Time,
}

struct Lane {
    queue: VecDeque<(Arc<Write>, Waiter)>,
    max_writes: usize,
}

impl Default for Lane {
    fn default() -> Self {
        Self {
            queue: VecDeque::new(),
            max_writes: MAX_WRITES,
        }
    }
}

#[derive(Default)]
pub struct CommitQueue {
    /// The ordinary writes, and the suspects.
    lanes: [Lane; 2],
    was_suspects_turn: bool,
    /// In a row, of those that point to the store as a whole.
    failures: u32,
    not_before: Time,
}

impl CommitQueue {
    pub fn push(&mut self, ticket: OperationId, actor: ActorId, write: Arc<Write>) {
        let waiter = Waiter {
            ticket,
            actor,
            failures: 0,
            not_before: Time::default(),
        };
        self.lanes[0].queue.push_back((write, waiter));
    }

    pub fn remove(&mut self, cancelled: &FxHashSet<OperationId>) {
        for lane in &mut self.lanes {
            lane.queue
                .retain(|(_, waiter)| !cancelled.contains(&waiter.ticket));
        }
    }

    fn next_try_of(&self, is_suspect: bool) -> Option<Time> {
        let (_, first) = self.lanes[usize::from(is_suspect)].queue.front()?;
        Some(first.not_before.max(self.not_before))
    }

    pub fn next_try(&self) -> Option<Time> {
        [false, true]
            .into_iter()
            .filter_map(|lane| self.next_try_of(lane))
            .min()
    }

    /// The lanes take turns, so that neither keeps the other waiting.
    pub fn next_batch(&mut self, now: Time) -> Option<Batch> {
        let is_due = |&lane: &bool| self.next_try_of(lane).is_some_and(|time| time <= now);
        let is_suspect = [!self.was_suspects_turn, self.was_suspects_turn]
            .into_iter()
            .find(is_due)?;
        self.was_suspects_turn = is_suspect;
        let (lane, mut bytes) = (&mut self.lanes[usize::from(is_suspect)], 0);
        let fitting = lane
            .queue
            .iter()
            .take(lane.max_writes)
            .take_while(|(write, waiter)| {
                bytes += write.bytes;
                bytes <= MAX_BYTES && waiter.not_before <= now
            });
        let count = fitting.count().max(1);
        let (writes, waiters) = lane.queue.drain(..count).unzip();
        Some(Batch {
            writes,
            waiters,
            is_suspect,
            began: now,
        })
    }

    pub fn succeeded(&mut self, batch: &Batch, now: Time) {
        self.failures = 0;
        let lane = &mut self.lanes[usize::from(batch.is_suspect)];
        if batch.writes.len() == lane.max_writes {
            let growth = if now.since(batch.began) < SLOW {
                lane.max_writes
            } else {
                1
            };
            lane.max_writes = MAX_WRITES.min(lane.max_writes + growth);
        }
    }

    /// Takes the writes back. Returns the ticket of one that has failed alone.
    pub fn failed(
        &mut self,
        mut batch: Batch,
        depends_on_data: bool,
        now: Time,
    ) -> Option<OperationId> {
        let is_alone = depends_on_data && batch.writes.len() == 1;
        if !depends_on_data || is_alone && !batch.is_suspect {
            self.failures += 1;
            self.not_before = now.after(BACKOFF.delay(self.failures));
        }
        if is_alone {
            let (write, mut waiter) = Option::zip(batch.writes.pop(), batch.waiters.pop())?;
            waiter.failures += 1;
            waiter.not_before = now.after(BACKOFF.delay(waiter.failures));
            let (ticket, suspects) = (waiter.ticket, &mut self.lanes[1].queue);
            let place =
                suspects.partition_point(|(_, other)| other.not_before <= waiter.not_before);
            suspects.insert(place, (write, waiter));
            return Some(ticket);
        }
        let lane = &mut self.lanes[usize::from(batch.is_suspect)];
        if depends_on_data {
            lane.max_writes = batch.writes.len() / 2;
        }
        for pending in batch.writes.into_iter().zip(batch.waiters).rev() {
            lane.queue.push_front(pending);
        }
        None
    }
}
