//! What a bridge counts, and its log of what it drops.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use crate::sys::LogLimit;

/// A bridge's figures since it connected. Events, requests and replies each count as one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BridgeStats {
    sent: u64,
    received: u64,
    dropped: u64,
    reconnects: u64,
}

impl BridgeStats {
    /// Messages that were given to the connection.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// Messages that arrived and were passed on to their actor or ask.
    pub fn received(&self) -> u64 {
        self.received
    }

    /// Messages, coming or going, that the bridge discarded or refused. Those lost by the network are not known to it.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// How often the connection was lost and made again.
    pub fn reconnects(&self) -> u64 {
        self.reconnects
    }
}

#[derive(Default)]
pub struct Counters {
    sent: AtomicU64,
    received: AtomicU64,
    dropped: AtomicU64,
    /// Grows whenever an export passes a message on or answers one.
    progress: AtomicU64,
    log: Mutex<LogLimit>,
}

impl Counters {
    pub fn add_sent(&self) {
        self.sent.fetch_add(1, Relaxed);
    }

    pub fn add_received(&self) {
        self.received.fetch_add(1, Relaxed);
    }

    pub fn add_progress(&self) {
        self.progress.fetch_add(1, Relaxed);
    }

    pub fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }

    #[cold]
    pub fn add_dropped(&self, count: u64, subject: &str, why: impl Display) {
        if count == 0 {
            return;
        }
        self.dropped.fetch_add(count, Relaxed);
        let admitted = self.log.lock().admit(Instant::now());
        if let Some(left_out) = admitted {
            let left_out = (left_out > 0).then_some(left_out);
            tracing::warn!(target: "qb", ?subject, count, error = ?why.to_string(), left_out, "the NATS bridge dropped a message");
        }
    }

    /// Says how many warnings were left out since the last one.
    pub fn flush_log(&self) {
        let left_out = self.log.lock().take_left_out();
        if left_out > 0 {
            tracing::warn!(target: "qb", left_out, "the NATS bridge dropped more messages");
        }
    }

    pub fn read(&self, reconnects: u64) -> BridgeStats {
        BridgeStats {
            sent: self.sent.load(Relaxed),
            received: self.received.load(Relaxed),
            dropped: self.dropped.load(Relaxed),
            reconnects,
        }
    }
}
