//! A core's counters.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::turn_sample::TurnSample;
use crate::scheduler::slots::vtable::Role;
use crate::sys::LogLimit;

/// Only the core writes it, so it costs what a plain integer does, and is exact at any moment.
#[derive(Default)]
pub struct OwnCounter(AtomicI64);

impl OwnCounter {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add(&self, change: i64) {
        self.0.store(
            self.0.load(Ordering::Relaxed).wrapping_add(change),
            Ordering::Relaxed,
        );
    }

    #[inline]
    pub fn get(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Any thread may write it.
#[derive(Default)]
pub struct SharedCounter(AtomicI64);

impl SharedCounter {
    pub fn add(&self, change: i64) -> i64 {
        self.0.fetch_add(change, Ordering::Relaxed) + change
    }

    pub fn get(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct Metrics {
    pub handled: OwnCounter,
    /// By `Role`. An actor spawned from another thread is added to `remote_actors` instead, and taken off here.
    pub live: [OwnCounter; Role::COUNT],
    pub restarts: OwnCounter,
    /// Work that will go on without any further event, and that a shutdown waits for.
    pub in_flight: OwnCounter,
    /// Rises in the long loops that move no other counter, so that a shutdown can tell slow from stuck.
    pub progress: OwnCounter,
    pub remote_actors: SharedCounter,
    /// Asks that run outside the cores, and whose first target is on this one.
    pub external_asks: CachePadded<SharedCounter>,
    pub dead_letters: SharedCounter,
    pub dead_letter_log: Mutex<LogLimit>,
    pub late_replies: SharedCounter,
    pub dropped_datagrams: SharedCounter,
    pub datagram_log: Mutex<LogLimit>,
    pub has_failed: AtomicBool,
    pub turn_sample: TurnSample,
}

impl Metrics {
    pub(in crate::scheduler) fn reset(&self) {
        let own = [&self.handled, &self.restarts, &self.in_flight]
            .into_iter()
            .chain(&self.live)
            .map(|own| &own.0);
        let shared = [
            &self.remote_actors,
            &*self.external_asks,
            &self.dead_letters,
            &self.late_replies,
            &self.dropped_datagrams,
        ]
        .map(|shared| &shared.0);
        for counter in own.chain(shared) {
            counter.store(0, Ordering::Relaxed);
        }
        self.has_failed.store(false, Ordering::Relaxed);
        self.turn_sample.reset();
        *self.dead_letter_log.lock() = LogLimit::default();
        *self.datagram_log.lock() = LogLimit::default();
    }

    pub fn live(&self, role: Role) -> i64 {
        self.live[role as usize].get()
    }

    pub fn actors(&self) -> i64 {
        self.live(Role::Actor) + self.live(Role::Aggregator) + self.remote_actors.get()
    }
}
