//! A core's counters, and what it is doing right now.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::outcome::ActorId;
use crate::raw::AtomicRef;
use crate::scheduler::message::header::Info;
use crate::scheduler::slots::vtable::{Role, VTable};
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
    pub external_asks: SharedCounter,
    pub dead_letters: SharedCounter,
    pub dead_letter_log: Mutex<LogLimit>,
    pub late_replies: SharedCounter,
    pub dropped_datagrams: SharedCounter,
    pub datagram_log: Mutex<LogLimit>,
    pub has_failed: AtomicBool,
    /// Kept up only on a core that is watched for stalls.
    pub turn_sample: TurnSample,
}

/// What a watched core is running. The fields agree with each other once the same turn has gone on for a moment.
#[derive(Default)]
pub struct TurnSample {
    actor: AtomicU64,
    vtable: AtomicRef<VTable>,
    info: AtomicRef<Info>,
    /// Set by the thread that watches, and cleared by the core between two turns.
    is_probed: AtomicBool,
}

impl TurnSample {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn set(
        &self,
        Running {
            actor,
            vtable,
            info,
        }: Running,
    ) {
        self.actor.store(actor.bits(), Ordering::Relaxed);
        self.vtable.set(vtable);
        self.info.set(info);
    }

    #[inline]
    pub(in crate::scheduler) fn clear(&self) {
        self.actor.store(0, Ordering::Relaxed);
    }

    pub fn get(&self) -> Option<Running> {
        let actor = ActorId::from_bits(self.actor.load(Ordering::Relaxed))?;
        Some(Running {
            actor,
            vtable: self.vtable.get()?,
            info: self.info.get()?,
        })
    }

    /// Returns the value before.
    #[inline]
    pub(in crate::scheduler) fn set_probed(&self, is_probed: bool) -> bool {
        let was_probed = self.is_probed.load(Ordering::Relaxed);
        if was_probed != is_probed {
            self.is_probed.store(is_probed, Ordering::Relaxed);
        }
        was_probed
    }
}

/// Names are worked out by the reader, since this is written at every turn.
#[derive(Clone, Copy)]
pub struct Running {
    pub actor: ActorId,
    pub vtable: &'static VTable,
    pub info: &'static Info,
}

impl Metrics {
    pub(in crate::scheduler) fn reset(&self) {
        let own = [&self.handled, &self.restarts, &self.in_flight]
            .into_iter()
            .chain(&self.live)
            .map(|own| &own.0);
        let shared = [
            &self.remote_actors,
            &self.external_asks,
            &self.dead_letters,
            &self.late_replies,
            &self.dropped_datagrams,
        ]
        .map(|shared| &shared.0);
        for counter in own.chain(shared) {
            counter.store(0, Ordering::Relaxed);
        }
        self.has_failed.store(false, Ordering::Relaxed);
        self.turn_sample.clear();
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
