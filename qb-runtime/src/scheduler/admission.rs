//! Whether an event may be sent: the capacity of its actor, and the load of its core.
//!
//! An actor's waiting events are mixed with others in several queues, so senders count them. The target of a counted
//! event carries a mark, which sends it down the slow path, where it is taken off the count.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::Waker;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::{Core, Port, Record};
use crate::outcome::ActorId;
use crate::raw::SEGMENT_BYTES;

/// A core with this much queued for itself or for one peer is overloaded.
pub(super) const OVERLOAD_SEGMENTS: usize = 4 * 1024 * 1024 / SEGMENT_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Overloaded,
    Gone,
}

/// The actors of one core that have a capacity.
#[derive(Default)]
pub struct Gates {
    /// Bit `slot % 64` is set for each, so that a send to most other actors needs no lookup.
    filter: AtomicU64,
    table: RwLock<Table>,
}

#[derive(Default)]
struct Table {
    gates: FxHashMap<ActorId, Gate>,
    gates_per_bit: FxHashMap<u64, usize>,
}

struct Gate {
    waiting: AtomicUsize,
    capacity: usize,
}

#[inline]
fn filter_bit(id: ActorId) -> u64 {
    1 << (id.slot() % 64)
}

impl Gates {
    pub fn is_empty(&self) -> bool {
        self.filter.load(Ordering::Relaxed) == 0
    }

    #[inline]
    pub fn may_hold(&self, id: ActorId) -> bool {
        self.filter.load(Ordering::Relaxed) & filter_bit(id) != 0
    }

    pub fn set(&self, id: ActorId, capacity: usize) {
        let mut table = self.table.write();
        if let Some(gate) = table.gates.get_mut(&id) {
            gate.capacity = capacity;
            return;
        }
        table.gates.insert(
            id,
            Gate {
                waiting: AtomicUsize::new(0),
                capacity,
            },
        );
        *table.gates_per_bit.entry(filter_bit(id)).or_default() += 1;
        self.filter.fetch_or(filter_bit(id), Ordering::Relaxed);
    }

    fn remove(&self, id: ActorId) {
        let mut table = self.table.write();
        if table.gates.remove(&id).is_some() {
            let sharing = table.gates_per_bit.entry(filter_bit(id)).or_default();
            *sharing -= 1;
            if *sharing == 0 {
                self.filter.fetch_and(!filter_bit(id), Ordering::Relaxed);
            }
        }
    }

    pub(super) fn clear(&self) {
        *self.table.write() = Table::default();
        self.filter.store(0, Ordering::Relaxed);
    }

    /// The target to put on an event for `id`, or `None` if the actor is at its capacity.
    pub(super) fn claim(&self, id: ActorId) -> Option<ActorId> {
        if id.is_counted() || !self.may_hold(id) {
            return Some(id);
        }
        let table = self.table.read();
        let Some(gate) = table.gates.get(&id) else {
            return Some(id);
        };
        let one_more = |waiting| (waiting < gate.capacity).then_some(waiting + 1);
        gate.waiting
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more)
            .ok()
            .map(|_| id.counted())
    }

    /// Returns whether the actor was at its capacity.
    fn unclaim(&self, id: ActorId) -> bool {
        self.table
            .read()
            .gates
            .get(&id)
            .is_some_and(|gate| gate.waiting.fetch_sub(1, Ordering::Relaxed) >= gate.capacity)
    }
}

impl Port {
    /// For a producer that can wait: the target to put on its event. On `Overloaded`, `waker` hears when to try again.
    pub fn admit(&self, target: ActorId, waker: Option<Waker>) -> Result<ActorId, Denied> {
        self.inbox.admit(target, waker, || self.gates.claim(target))
    }
}

impl Core {
    /// The record has stopped waiting.
    #[inline]
    pub(super) fn uncount(&self, record: &mut Record<'_>) {
        if record.route.target.is_counted() {
            record.route.target = record.route.target.unmarked();
            if self.port.gates.unclaim(record.route.target) {
                self.port.inbox.wake_producers();
            }
        }
    }

    #[cold]
    pub(super) fn remove_gate(&self, id: ActorId) {
        self.port.gates.remove(id);
        self.port.inbox.wake_producers();
        self.refresh_fast_port();
    }

    #[inline]
    pub(super) fn measure_overload(&self) -> bool {
        self.local.segments_in_use() > OVERLOAD_SEGMENTS || self.lanes.is_backed_up()
    }

    #[inline]
    pub(super) fn review_overload(&self) {
        let overloaded = self.measure_overload();
        if self.is_overloaded.replace(overloaded) != overloaded {
            self.port.inbox.set_core_overloaded(overloaded);
        }
    }

    /// While it is, the core reads no sockets, runs no ticks, and holds outside producers back.
    pub fn is_overloaded(&self) -> bool {
        self.is_overloaded.get()
    }
}
