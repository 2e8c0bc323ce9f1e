//! Counts the events that wait for actors with a `capacity`.
//!
//! An actor's waiting events are mixed with others in several queues, so senders count them. The target of a counted
//! event carries a mark, which sends it down the slow path, where it is taken off the count.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::outcome::ActorId;

/// The actors of one core that have a capacity.
#[derive(Default)]
pub struct Capacities {
    /// Bit `slot % 64` is set for each, so that a send to most other actors needs no lookup.
    filter: AtomicU64,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    limits: FxHashMap<ActorId, Limit>,
    limits_per_bit: FxHashMap<u64, usize>,
}

struct Limit {
    waiting: AtomicUsize,
    capacity: usize,
}

#[inline]
fn filter_bit(id: ActorId) -> u64 {
    1 << (id.slot() % 64)
}

impl Capacities {
    pub fn is_empty(&self) -> bool {
        self.filter.load(Ordering::Relaxed) == 0
    }

    #[inline]
    pub fn may_have(&self, id: ActorId) -> bool {
        self.filter.load(Ordering::Relaxed) & filter_bit(id) != 0
    }

    pub fn set(&self, id: ActorId, capacity: usize) {
        let mut table = self.table.write();
        if let Some(limit) = table.limits.get_mut(&id) {
            limit.capacity = capacity;
            return;
        }
        table.limits.insert(
            id,
            Limit {
                waiting: AtomicUsize::new(0),
                capacity,
            },
        );
        *table.limits_per_bit.entry(filter_bit(id)).or_default() += 1;
        self.filter.fetch_or(filter_bit(id), Ordering::Relaxed);
    }

    pub fn remove(&self, id: ActorId) {
        let mut table = self.table.write();
        if table.limits.remove(&id).is_some() {
            let sharing = table.limits_per_bit.entry(filter_bit(id)).or_default();
            *sharing -= 1;
            if *sharing == 0 {
                self.filter.fetch_and(!filter_bit(id), Ordering::Relaxed);
            }
        }
    }

    pub fn clear(&self) {
        *self.table.write() = Table::default();
        self.filter.store(0, Ordering::Relaxed);
    }

    /// The target to put on an event for `id`, or `None` if the actor is at its capacity.
    pub fn claim(&self, id: ActorId) -> Option<ActorId> {
        if id.is_counted() || !self.may_have(id) {
            return Some(id);
        }
        let table = self.table.read();
        let Some(limit) = table.limits.get(&id) else {
            return Some(id);
        };
        let one_more = |waiting| (waiting < limit.capacity).then_some(waiting + 1);
        limit
            .waiting
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .ok()
            .map(|_| id.counted())
    }

    /// Returns whether the actor was at its capacity.
    pub fn release(&self, id: ActorId) -> bool {
        self.table
            .read()
            .limits
            .get(&id)
            .is_some_and(|limit| limit.waiting.fetch_sub(1, Ordering::Relaxed) >= limit.capacity)
    }
}
