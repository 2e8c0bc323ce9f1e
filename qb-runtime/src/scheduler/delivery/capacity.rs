//! Counts the events that wait for actors with a `capacity`.
//!
//! An actor's waiting events are mixed with others in several queues, so senders count them. The target of a counted
//! event carries a mark, which makes the core take it off the count.
//!
//! Far from the limit, the actor's own core counts with plain stores and other threads with one exchange, each in cache
//! lines of its own. They may then miss each other's latest few events, which `MARGIN` allows for. Near the limit
//! everybody takes a lock, and the count is exact.

use std::hint;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering, compiler_fence};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use crate::outcome::{ActorId, MAX_SLOTS};
use crate::raw::CHUNK_LEN;

/// Far more events than can be on their way from one CPU's stores to another's loads.
const MARGIN: u64 = 64;
/// Counters wrap at this many bits, which leaves room for a generation beside one.
const COUNT_BITS: u32 = 39;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;
const FIRST_CHUNKS: usize = 64;
const CHUNKS_PER_BLOCK: usize = 2048;

/// The actors of one core that have a capacity, by slot.
pub struct Capacities {
    limited_actors: AtomicUsize,
    /// The first chunks, which most cores never outgrow, are one step nearer than those in `blocks`.
    first: [OnceLock<Box<Chunk>>; FIRST_CHUNKS],
    blocks: [OnceLock<Box<Block>>; MAX_SLOTS / CHUNK_LEN / CHUNKS_PER_BLOCK],
    near_limit: CachePadded<Mutex<()>>,
}

type Block = [OnceLock<Box<Chunk>>; CHUNKS_PER_BLOCK];

/// Three arrays, so that what the core writes for each event and what other threads write never share a line.
struct Chunk {
    limits: [Limit; CHUNK_LEN],
    released: [AtomicU64; CHUNK_LEN],
    remote: [Remote; CHUNK_LEN],
}

#[derive(Default)]
struct Limit {
    /// 0 while the slot's actor has no capacity.
    id: AtomicU64,
    /// Up to this count nobody takes the lock. It is 0 while the actor is near its limit.
    unlocked_up_to: AtomicU64,
    /// Claims by the actor's own core.
    local: AtomicU64,
    /// Twice the capacity, plus 1 if a claim has been refused since the last release.
    capacity: AtomicU64,
}

#[derive(Default)]
struct Remote {
    /// Claims by other threads, below the actor's generation.
    claims: AtomicU64,
    /// A value that `released` has had, which spares reading that.
    released: AtomicU64,
}

/// One actor's counters.
#[derive(Clone, Copy)]
struct Counters<'a> {
    id: ActorId,
    limit: &'a Limit,
    released: &'a AtomicU64,
    remote: &'a Remote,
}

impl Default for Capacities {
    fn default() -> Self {
        Self {
            limited_actors: AtomicUsize::new(0),
            first: [const { OnceLock::new() }; _],
            blocks: [const { OnceLock::new() }; _],
            near_limit: CachePadded::default(),
        }
    }
}

impl Chunk {
    fn new() -> Box<Self> {
        use std::array::from_fn;
        Box::new(Self {
            limits: from_fn(|_| Limit::default()),
            released: from_fn(|_| AtomicU64::new(0)),
            remote: from_fn(|_| Remote::default()),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn counters(&self, id: ActorId) -> Counters<'_> {
        let index = id.slot() % CHUNK_LEN;
        Counters {
            id,
            limit: &self.limits[index],
            released: &self.released[index],
            remote: &self.remote[index],
        }
    }
}

impl Counters<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn waiting(self, local: u64, remote: u64, released: u64) -> u64 {
        local.wrapping_add(remote).wrapping_sub(released) & COUNT_MASK
    }

    fn waiting_now(self) -> u64 {
        // Released first, so that the result errs on the high side.
        let released = self.released.load(Acquire);
        self.waiting(
            self.limit.local.load(Relaxed),
            self.remote.claims.load(Relaxed),
            released,
        )
    }

    /// Adds `change` to the claims of other threads, if `may` agrees and the slot still has this actor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn change_remote(self, change: u64, may: impl Fn(u64) -> bool) -> bool {
        let generation = u64::from(self.id.generation());
        let change = |claims: u64| {
            let changed = generation << COUNT_BITS | claims.wrapping_add(change) & COUNT_MASK;
            (claims >> COUNT_BITS == generation && may(claims)).then_some(changed)
        };
        self.remote
            .claims
            .fetch_update(Ordering::SeqCst, Relaxed, change)
            .is_ok()
    }
}

impl Capacities {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_empty(&self) -> bool {
        self.limited_actors.load(Relaxed) == 0
    }

    /// `None` for an actor without a capacity, and for an id that is marked as counted already.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find(&self, id: ActorId) -> Option<Counters<'_>> {
        self.of_slot(id)
            .filter(|counters| counters.limit.id.load(Acquire) == id.bits())
    }

    /// The counters of the slot of `id`, whichever actor has them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of_slot(&self, id: ActorId) -> Option<Counters<'_>> {
        let chunk = id.slot() / CHUNK_LEN;
        let chunk = match self.first.get(chunk) {
            Some(first) => first.get()?,
            None => {
                hint::cold_path();
                self.blocks[chunk / CHUNKS_PER_BLOCK].get()?[chunk % CHUNKS_PER_BLOCK].get()?
            }
        };
        Some(chunk.counters(id))
    }

    #[inline]
    pub fn has(&self, id: ActorId) -> bool {
        !self.is_empty() && self.find(id).is_some()
    }

    /// For an actor that has not started yet.
    pub fn set(&self, id: ActorId, capacity: usize) {
        let chunk = id.slot() / CHUNK_LEN;
        let chunk = self.first.get(chunk).unwrap_or_else(|| {
            let block = self.blocks[chunk / CHUNKS_PER_BLOCK]
                .get_or_init(|| Box::new([const { OnceLock::new() }; _]));
            &block[chunk % CHUNKS_PER_BLOCK]
        });
        let Counters {
            limit,
            released,
            remote,
            ..
        } = chunk.get_or_init(Chunk::new).counters(id);
        let capacity = (capacity as u64).min(COUNT_MASK / 2);
        let _lock = self.near_limit.lock();
        limit.capacity.store(capacity << 1, Relaxed);
        limit
            .unlocked_up_to
            .store(capacity.saturating_sub(MARGIN), Relaxed);
        if limit.id.load(Relaxed) != id.bits() {
            for counter in [&limit.local, released, &remote.released] {
                counter.store(0, Relaxed);
            }
            remote
                .claims
                .store(u64::from(id.generation()) << COUNT_BITS, Relaxed);
            if limit.id.swap(id.bits(), Release) == 0 {
                self.limited_actors.fetch_add(1, Relaxed);
            }
        }
    }

    pub fn remove(&self, id: ActorId) {
        if let Some(counters) = self.find(id) {
            counters.limit.id.store(0, Relaxed);
            self.limited_actors.fetch_sub(1, Relaxed);
        }
    }

    /// The memory stays with the port, because any thread may still be reading it.
    pub fn clear(&self) {
        if self.limited_actors.swap(0, Relaxed) > 0 {
            let chunks = self
                .blocks
                .iter()
                .filter_map(OnceLock::get)
                .flat_map(|block| block.iter())
                .chain(&self.first)
                .filter_map(OnceLock::get);
            for limit in chunks.flat_map(|chunk| &chunk.limits) {
                limit.id.store(0, Relaxed);
            }
        }
    }

    /// The target to put on an event for `id`, or `None` if the actor is at its capacity. Any thread may call it.
    #[inline]
    pub fn claim(&self, id: ActorId) -> Option<ActorId> {
        let Some(counters) = self.find(id) else {
            return Some(id);
        };
        let Counters { limit, remote, .. } = counters;
        let is_far_from_limit = |claims| {
            let waiting = counters.waiting(
                limit.local.load(Relaxed),
                claims,
                remote.released.load(Relaxed),
            );
            waiting < limit.unlocked_up_to.load(Relaxed)
        };
        if counters.change_remote(1, is_far_from_limit) {
            Some(id.counted())
        } else {
            self.claim_exactly(id)
        }
    }

    /// A quicker `claim` for the actor's own core. It gives `None` as soon as the actor is near its limit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_claim_local(&self, id: ActorId) -> Option<ActorId> {
        let Some(counters) = self.find(id) else {
            return Some(id);
        };
        let local = counters.limit.local.load(Relaxed);
        // Counted before the check, so that a thread which fills the actor while this one is preempted sees it.
        counters.limit.local.store(local + 1, Relaxed);
        compiler_fence(Ordering::SeqCst);
        let waiting = counters.waiting(
            local,
            counters.remote.claims.load(Relaxed),
            counters.released.load(Relaxed),
        );
        if waiting < counters.limit.unlocked_up_to.load(Relaxed) {
            return Some(id.counted());
        }
        counters.limit.local.store(local, Relaxed);
        None
    }

    #[inline(never)]
    fn claim_exactly(&self, id: ActorId) -> Option<ActorId> {
        let _lock = self.near_limit.lock();
        let Some(counters) = self.find(id) else {
            return Some(id);
        };
        let Counters {
            limit,
            released,
            remote,
            ..
        } = counters;
        remote.released.store(released.load(Relaxed), Relaxed);
        let capacity = limit.capacity.load(Relaxed) >> 1;
        if counters.waiting_now() + MARGIN >= capacity {
            limit.unlocked_up_to.store(0, Relaxed);
        }
        if counters.change_remote(1, |_| counters.waiting_now() < capacity) {
            return Some(id.counted());
        }
        limit.capacity.store(capacity << 1 | 1, Relaxed);
        None
    }

    /// Gives a place back, from any thread. Returns whether a claim has been refused that might now succeed.
    pub fn release(&self, id: ActorId) -> bool {
        self.find(id)
            .is_some_and(|counters| counters.change_remote(COUNT_MASK, |_| true))
            && self.after_release(id)
    }

    /// `release` for the actor's own core.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn release_local(&self, id: ActorId) -> bool {
        self.find(id).is_some_and(|counters| {
            counters
                .released
                .store(counters.released.load(Relaxed) + 1, Release);
            counters.limit.unlocked_up_to.load(Relaxed) == 0 && self.after_release(id)
        })
    }

    /// A quicker `release_local`, which does nothing and says so if the actor is near its limit. It makes no call, so
    /// the loop around it keeps its values in registers. The actor must be alive, and the event counted.
    ///
    /// A producer that is refused just after this check has `MARGIN` events ahead of it, and the next of those wakes it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_release_local(&self, id: ActorId) -> bool {
        debug_assert!(self.find(id).is_some());
        self.of_slot(id)
            .filter(|counters| counters.limit.unlocked_up_to.load(Relaxed) != 0)
            .map(|Counters { released, .. }| released.store(released.load(Relaxed) + 1, Release))
            .is_some()
    }

    #[inline(never)]
    fn after_release(&self, id: ActorId) -> bool {
        let _lock = self.near_limit.lock();
        let Some(counters) = self.find(id) else {
            return false;
        };
        let marked = counters.limit.capacity.load(Relaxed);
        counters.limit.capacity.store(marked & !1, Relaxed);
        if counters.waiting_now() + 2 * MARGIN <= marked >> 1 || counters.waiting_now() == 0 {
            counters
                .limit
                .unlocked_up_to
                .store((marked >> 1).saturating_sub(MARGIN), Relaxed);
        }
        marked & 1 == 1
    }
}
