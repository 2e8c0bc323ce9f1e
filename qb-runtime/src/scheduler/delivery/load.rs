//! Measures what waits for many keys, and holds back the producers of those that have more than their share.
//!
//! So one slow key does not stop the others. All are held back only when many keys each have something waiting.

use rustc_hash::FxHashMap;

use super::pressure::{Pause, Sink};
use crate::outcome::ActorId;
use crate::scheduler::transport::port::Port;

/// The unit is its owner's: events or bytes.
pub struct Load {
    directory: ActorId,
    why: Pause,
    limit: usize,
    share: usize,
    total: usize,
    /// The total, with each key counted only up to its share.
    within_shares: usize,
    is_full: bool,
    /// By hash, each with the amount at which it goes on.
    held_keys: FxHashMap<u32, usize>,
}

impl Load {
    /// It takes at least `keys` keys to hold all the others back.
    pub fn new(directory: ActorId, why: Pause, limit: usize, keys: usize) -> Self {
        Self {
            directory,
            why,
            limit,
            share: limit / keys,
            total: 0,
            within_shares: 0,
            is_full: false,
            held_keys: FxHashMap::default(),
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.total > self.limit
    }

    /// What waits for one key has changed. A pause lasts until the amount that caused it has halved.
    #[inline]
    pub fn update(&mut self, before: usize, after: usize, hash: impl FnOnce() -> u32) {
        self.total = self.total + after - before;
        self.within_shares = self.within_shares + after.min(self.share) - before.min(self.share);
        if self.total >= self.limit || self.is_full || !self.held_keys.is_empty() {
            self.update_pauses(before, after, hash());
        }
    }

    #[cold]
    fn update_pauses(&mut self, before: usize, after: usize, key: u32) {
        match self.held_keys.get(&key) {
            None if after > before && after >= self.share && self.total >= self.limit => {
                self.held_keys.insert(key, after / 2);
                self.set_paused(Some(key), true);
            }
            Some(&goes_on_at) if after <= goes_on_at => {
                self.held_keys.remove(&key);
                self.set_paused(Some(key), false);
            }
            _ => {}
        }
        let limit = if self.is_full {
            self.limit / 2 + 1
        } else {
            self.limit
        };
        if self.is_full != (self.within_shares >= limit) {
            self.is_full = !self.is_full;
            self.set_paused(None, self.is_full);
        }
    }

    fn set_paused(&self, key: Option<u32>, is_paused: bool) {
        let sink = Sink {
            actor: self.directory,
            key,
        };
        Port::of(sink.actor)
            .inbox
            .update_pressure(|pressure| pressure.set_paused(sink, self.why, is_paused));
    }
}
