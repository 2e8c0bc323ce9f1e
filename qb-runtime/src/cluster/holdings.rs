//! Which shards of one `Entities` this process has. The keeper writes it, and the cores read it for every event.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// A shard's first owner has the epoch 1.
const NOT_HELD: i64 = 0;

pub struct Holdings {
    start: Instant,
    /// In microseconds from `start`. It is extended only after the shards that were lost have been let go.
    lease_end: AtomicU64,
    shards: Box<[Shard]>,
}

#[derive(Default)]
struct Shard {
    epoch: AtomicI64,
    is_open: AtomicBool,
    /// In microseconds from `start`.
    taken: AtomicU64,
}

impl Holdings {
    pub fn new(shards: usize) -> Self {
        Self {
            start: Instant::now(),
            lease_end: AtomicU64::new(0),
            shards: (0..shards).map(|_| Shard::default()).collect(),
        }
    }

    pub fn set_lease_end(&self, end: Instant) {
        self.lease_end
            .store((end - self.start).as_micros() as u64, SeqCst);
    }

    fn is_lease_running(&self) -> bool {
        u128::from(self.lease_end.load(SeqCst)) > self.start.elapsed().as_micros()
    }

    pub fn take(&self, shard: usize, epoch: i64) {
        self.shards[shard]
            .taken
            .store(self.start.elapsed().as_micros() as u64, SeqCst);
        self.shards[shard].epoch.store(epoch, SeqCst);
        self.set_open(shard, true);
    }

    pub fn let_go(&self, shard: usize) {
        self.set_open(shard, false);
        self.shards[shard].epoch.store(NOT_HELD, SeqCst);
    }

    /// Whether it takes new events.
    pub fn set_open(&self, shard: usize, is_open: bool) {
        self.shards[shard].is_open.store(is_open, SeqCst);
    }

    /// For a shard that is not held, an epoch that no owner has.
    pub fn epoch(&self, shard: usize) -> i64 {
        self.shards[shard].epoch.load(SeqCst)
    }

    pub fn held_for(&self, shard: usize) -> Duration {
        self.start
            .elapsed()
            .saturating_sub(Duration::from_micros(self.shards[shard].taken.load(SeqCst)))
    }

    pub fn holds(&self, shard: usize) -> bool {
        self.epoch(shard) != NOT_HELD
    }

    /// The lease is read first: a new one must not vouch for a shard that was lost with the old.
    pub fn has_lease(&self, shard: usize) -> bool {
        self.is_lease_running() && self.holds(shard)
    }

    pub fn accepts(&self, shard: usize) -> bool {
        self.is_lease_running() && self.shards[shard].is_open.load(SeqCst)
    }
}
