use std::sync::atomic::Ordering;

use super::handle::EngineHandle;
use crate::scheduler::{Metrics, Role};

/// The counters of an engine, summed over its cores, as [`EngineHandle::stats`] read them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stats(Vec<CoreStats>);

/// The counters of one core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoreStats {
    actors: usize,
    pending_asks: usize,
    timers: usize,
    handled: u64,
    dead_letters: u64,
    late_replies: u64,
    dropped_datagrams: u64,
    restarts: u64,
    has_failed: bool,
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        impl Stats {
            $($(#[$doc])* pub fn $name(&self) -> $type { self.0.iter().map(CoreStats::$name).sum() })*
        }

        impl CoreStats {
            $($(#[$doc])* pub fn $name(&self) -> $type { self.$name })*
        }
    };
}

counters! {
    /// Actors that are alive now, aggregators included.
    actors: usize,
    /// Asks that have been run and have not ended. An ask with all its parts counts once.
    pending_asks: usize,
    /// Timers that are armed now, those of timeouts, backoffs and health checks included.
    timers: usize,
    /// Events that a handler has been called with.
    handled: u64,
    /// Events that no handler received.
    dead_letters: u64,
    /// Replies that came after their ask had ended.
    late_replies: u64,
    /// UDP datagrams that could not be sent, or that arrived and found no room.
    dropped_datagrams: u64,
    /// Restarts of supervised actors.
    restarts: u64,
}

impl Stats {
    /// The counters of the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn core(&self, index: usize) -> CoreStats {
        assert!(
            index < self.0.len(),
            "there is no core {index}: this engine has {}",
            self.0.len()
        );
        self.0[index]
    }
}

impl CoreStats {
    fn read(metrics: &Metrics) -> Self {
        // A sum of two counters that are read one after the other can dip below zero.
        let gauge = |count: i64| usize::try_from(count).unwrap_or(0);
        let total = |count: i64| u64::try_from(count).unwrap_or(0);
        Self {
            actors: gauge(metrics.actors()),
            pending_asks: gauge(metrics.live(Role::Ask) + metrics.external_asks.get()),
            timers: gauge(metrics.live(Role::Timer)),
            handled: total(metrics.handled.get()),
            dead_letters: total(metrics.dead_letters.get()),
            late_replies: total(metrics.late_replies.get()),
            dropped_datagrams: total(metrics.dropped_datagrams.get()),
            restarts: total(metrics.restarts.get()),
            has_failed: metrics.has_failed.load(Ordering::Relaxed),
        }
    }

    /// Whether a panic has stopped this core.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }
}

impl EngineHandle {
    /// Reads the counters. It takes no lock and does not disturb the cores.
    pub fn stats(&self) -> Stats {
        Stats(
            self.shared
                .ports
                .iter()
                .map(|port| CoreStats::read(&port.metrics))
                .collect(),
        )
    }
}
