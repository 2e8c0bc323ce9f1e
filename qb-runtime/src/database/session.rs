//! One engine's queue of operations for one store, and what comes back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::clock::Timestamp;
use super::error::StoreError;
use super::read::{Found, Query, Read};
use super::rows::{Revision, StoredEvent};
use super::scanner::Scan;
use super::write::Write;
use crate::entity::Key;
use crate::outcome::ActorId;
use crate::sys::{Clock, Time};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperationId(u64);

pub enum Operation {
    Read(Read),
    Write(Arc<Write>),
}

/// What the writer tells the entities of one name. They arrive in the order of the reads and commits behind them, and
/// every event that a commit has stored is announced before any of its writes is confirmed.
pub enum Notice {
    Found(ActorId, Query, Result<Box<Found>, StoreError>),
    /// With the number of the commit.
    Written(ActorId, Revision),
    Conflicted(ActorId),
    /// This event has just been stored.
    Stored(Key, StoredEvent),
    /// The key has events that are due.
    Due(Key),
}

/// The entities of one name, as a store knows them.
pub trait Client: Send + Sync {
    /// The next page of `Due` keys is read once every clone of `page` has been dropped, or soon anyway.
    fn notify(&self, notices: Vec<Notice>, page: Option<Arc<PageToken>>);
}

/// With the number of its page.
pub struct PageToken(pub(super) Weak<Session>, pub(super) u64);

impl Drop for PageToken {
    fn drop(&mut self) {
        if let Some(session) = self.0.upgrade() {
            session.change(|queue| queue.last_page_taken = queue.last_page_taken.max(self.1));
        }
    }
}

pub struct Session {
    pub clock: Clock,
    /// The last time that `stamp` gave.
    pub(super) last_stamp: AtomicI64,
    pub(super) queue: Mutex<Queue>,
}

#[derive(Default)]
pub struct Queue {
    /// Each with the actor that waits for it.
    pub operations: BTreeMap<OperationId, (ActorId, Operation)>,
    /// Operations that the writer had taken, and must not try again.
    pub cancelled: FxHashSet<OperationId>,
    pub scans: Vec<Scan>,
    pub last_page_taken: u64,
    /// When a read and a commit last succeeded.
    pub last_read: Time,
    last_commit: Time,
    /// Writes that have failed in a commit of their own.
    pub failing: FxHashSet<OperationId>,
    pub is_closed: bool,
    /// Something has changed since the writer last looked.
    pub has_news: bool,
    pub writer: Option<Waker>,
    /// Of the last commit, if that failed.
    pub last_error: Option<StoreError>,
    last_ticket: u64,
}

impl Session {
    pub fn now(&self) -> Timestamp {
        Timestamp::now(&self.clock)
    }

    /// `now`, or just enough later that each call gives a later time than the one before.
    pub fn stamp(&self, now: Timestamp) -> Timestamp {
        let next = |last: i64| now.0.max(last + 1);
        Timestamp(next(self.last_stamp.update(
            Ordering::Relaxed,
            Ordering::Relaxed,
            next,
        )))
    }

    pub(super) fn change<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = self.queue.lock();
        let result = change(&mut queue);
        queue.has_news = true;
        let writer = queue.writer.take();
        drop(queue);
        if let Some(writer) = writer {
            writer.wake();
        }
        result
    }

    /// An entity has at most one write under way.
    pub fn submit(&self, actor: ActorId, operation: Operation) -> OperationId {
        self.change(|queue| {
            queue.last_ticket += 1;
            queue
                .operations
                .insert(OperationId(queue.last_ticket), (actor, operation));
            OperationId(queue.last_ticket)
        })
    }

    /// A write may be applied all the same, but not after any operation that is submitted from now on.
    pub fn cancel(&self, ticket: OperationId) {
        let mut queue = self.queue.lock();
        if queue.operations.remove(&ticket).is_none() {
            queue.cancelled.insert(ticket);
        }
    }

    pub(super) fn note_commit(&self, time: Time, tickets: impl Iterator<Item = OperationId>) {
        let mut queue = self.queue.lock();
        (queue.last_commit, queue.last_error) = (time, None);
        if !queue.failing.is_empty() {
            tickets.for_each(|ticket| _ = queue.failing.remove(&ticket));
        }
    }

    /// When the store last got on with the work that is ahead of this operation. `None` if it is failing by itself.
    pub fn last_progress(&self, ticket: OperationId, is_write: bool) -> Option<Time> {
        let queue = self.queue.lock();
        let last = if is_write {
            queue.last_commit
        } else {
            queue.last_read
        };
        (!queue.failing.contains(&ticket)).then_some(last)
    }

    pub fn last_error(&self) -> Option<StoreError> {
        self.queue.lock().last_error.clone()
    }
}
