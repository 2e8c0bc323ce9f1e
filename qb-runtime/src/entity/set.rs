//! What the handles and directories of one `Entities` have in common: its name, and where each key lives.

use std::any::Any;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::key::Key;
use super::router::Router;
use crate::ask::Backoff;
use crate::outcome::ActorId;

/// Makes a value for the key that is no actor, and lends it to the closure.
pub type Factory = dyn Fn(Key, &mut dyn FnMut(&mut dyn Any)) + Send + Sync;

pub struct EntitySet {
    pub name: Arc<str>,
    /// By core.
    pub directories: Box<[ActorId]>,
    /// By core. Only that core writes it.
    awake: Box<[CachePadded<AtomicUsize>]>,
    /// The entries that stand for keys in a `Recipient`.
    pub(super) proxies: Mutex<HashMap<Key, ActorId>>,
    /// Tells one store from another.
    #[cfg_attr(not(feature = "store"), expect(dead_code))]
    pub store: Option<u64>,
    /// For stored events that fail.
    #[cfg_attr(not(feature = "store"), expect(dead_code))]
    pub retry: Backoff,
    /// How long a request id is kept.
    #[cfg_attr(not(feature = "store"), expect(dead_code))]
    pub remember: Duration,
    /// What `durable/` needs to answer a query.
    #[cfg_attr(not(feature = "store"), expect(dead_code))]
    pub catalog: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Of durable entities that run in this process. It may hold their handle, so only the directories own it.
    pub factory: OnceLock<Weak<Factory>>,
    /// In a cluster, it is set before the directories exist.
    pub router: OnceLock<Arc<dyn Router>>,
}

impl EntitySet {
    pub(super) fn new(
        name: Arc<str>,
        directories: Box<[ActorId]>,
        store: Option<u64>,
        retry: Backoff,
        remember: Duration,
    ) -> Self {
        Self {
            name,
            awake: directories.iter().map(|_| CachePadded::default()).collect(),
            directories,
            proxies: Mutex::default(),
            store,
            retry,
            remember,
            catalog: OnceLock::new(),
            factory: OnceLock::new(),
            router: OnceLock::new(),
        }
    }

    /// The core that every event for the key goes to first.
    #[inline]
    pub fn home_of(&self, key: &Key) -> usize {
        match self.directories.len() as u32 {
            1 => 0,
            // The lowest byte gives its shard in a cluster, and a host's shards must spread over all its cores.
            cores => ((key.stable_hash() >> 8) as u32 % cores) as usize,
        }
    }

    /// The router, if the key has been taken from this process.
    pub(super) fn router_if_lost(&self, key: &Key) -> Option<&Arc<dyn Router>> {
        self.router.get().filter(|router| !router.holds(key))
    }

    /// The directory that takes a key over from the core `failed`.
    ///
    /// Each key has its own order of cores, whichever have failed. Its events pass through every failed core before the
    /// first that lives, so they keep their order, and each core passes them on only once its value is gone.
    pub fn successor_of(&self, key: &Key, failed: usize) -> Option<ActorId> {
        let (home, hash) = (self.home_of(key), key.stable_hash());
        let rank = |core: usize| {
            (
                core != home,
                FxBuildHasher.hash_one((core, hash, core)),
                core,
            )
        };
        let later = (0..self.directories.len())
            .map(rank)
            .filter(|&other| other > rank(failed));
        later.min().map(|(.., core)| self.directories[core])
    }

    pub(super) fn set_awake(&self, core: usize, count: usize) {
        self.awake[core].store(count, Ordering::Relaxed);
    }

    pub(super) fn awake(&self) -> usize {
        self.awake
            .iter()
            .map(|count| count.load(Ordering::Relaxed))
            .sum()
    }
}
