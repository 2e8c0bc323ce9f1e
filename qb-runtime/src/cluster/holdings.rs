//! Which keys of one `Entities` this process has. The keeper writes it, and the cores read it for every event.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::RwLock;

use crate::database::shard_of;
use crate::entity::Key;
use crate::sys::{Clock, Time};

#[derive(Clone, Copy, PartialEq)]
pub struct Tenure {
    pub epoch: i64,
    /// Whether it takes new events.
    pub is_open: bool,
}

impl Tenure {
    /// A shard's first owner has the epoch 1.
    pub const NONE: Self = Self {
        epoch: 0,
        is_open: false,
    };

    pub fn is_held(self) -> bool {
        self.epoch != Self::NONE.epoch
    }
}

pub struct Holdings {
    clock: Clock,
    /// In microseconds on the clock. It is extended only after the keys that were lost have been let go.
    lease_end: AtomicU64,
    shards: Box<[Shard]>,
}

#[derive(Default)]
struct Shard {
    /// A `Tenure`: twice the epoch, and one more if it is open.
    tenure: AtomicI64,
    /// In microseconds on the clock.
    taken: AtomicU64,
    has_stragglers: AtomicBool,
    /// Its keys that are held otherwise than itself, by this host or another.
    stragglers: RwLock<BTreeMap<Key, Tenure>>,
}

fn micros(time: Time) -> u64 {
    time.since(Time::default()).as_micros() as u64
}

impl Holdings {
    pub fn new(clock: Clock, shards: usize) -> Self {
        Self {
            clock,
            lease_end: AtomicU64::new(0),
            shards: (0..shards).map(|_| Shard::default()).collect(),
        }
    }

    fn shard_of(&self, key: &Key) -> &Shard {
        &self.shards[shard_of(key) as usize % self.shards.len()]
    }

    pub fn set_lease_end(&self, end: Time) {
        self.lease_end.store(micros(end), SeqCst);
    }

    fn is_lease_running(&self) -> bool {
        self.lease_end.load(SeqCst) > micros(self.clock.now())
    }

    pub fn take(&self, shard: usize, epoch: i64) {
        self.shards[shard]
            .taken
            .store(micros(self.clock.now()), SeqCst);
        self.set_shard(
            shard,
            Tenure {
                epoch,
                is_open: true,
            },
        );
    }

    pub fn set_shard(&self, shard: usize, tenure: Tenure) {
        self.shards[shard]
            .tenure
            .store(2 * tenure.epoch + i64::from(tenure.is_open), SeqCst);
    }

    /// With `None`, the key goes with its shard again.
    pub fn set_straggler(&self, key: &Key, tenure: Option<Tenure>) {
        let shard = self.shard_of(key);
        let mut stragglers = shard.stragglers.write();
        match tenure {
            Some(tenure) => stragglers.insert(key.clone(), tenure),
            None => stragglers.remove(key),
        };
        shard.has_stragglers.store(!stragglers.is_empty(), SeqCst);
    }

    /// The shard is read first, since its stragglers are set before it changes.
    pub fn tenure(&self, key: &Key) -> Tenure {
        let shard = self.shard_of(key);
        let packed = shard.tenure.load(SeqCst);
        let own = shard
            .has_stragglers
            .load(SeqCst)
            .then(|| shard.stragglers.read().get(key).copied());
        own.flatten().unwrap_or(Tenure {
            epoch: packed / 2,
            is_open: packed % 2 == 1,
        })
    }

    pub fn held_for(&self, key: &Key) -> Duration {
        Duration::from_micros(
            micros(self.clock.now()).saturating_sub(self.shard_of(key).taken.load(SeqCst)),
        )
    }

    /// The lease is read first: a new one must not vouch for a key that was lost with the old.
    pub fn has_lease(&self, key: &Key) -> bool {
        self.is_lease_running() && self.tenure(key).is_held()
    }

    pub fn accepts(&self, key: &Key) -> bool {
        self.is_lease_running() && self.tenure(key).is_open
    }
}
