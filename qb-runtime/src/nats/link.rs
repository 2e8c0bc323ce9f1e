//! The connection, and the state that a bridge's imports and exports share.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Statistics, Subject};
use tokio::sync::watch;

use super::buffer::Buffer;
use super::connect::Connector;
use super::failover::Liveness;
use super::open_asks::OpenAsks;
use super::stats::{BridgeStats, Counters};
use super::subscription::round_trip;
use super::wire::WireError;
use crate::actor::EngineHandle;

pub const CLOSED: &str = "the bridge has closed";
/// How long a closing bridge, or an export in a shutdown, waits for work that makes no progress.
pub const GRACE: Duration = Duration::from_secs(2);

/// How far a bridge is with ending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Open,
    /// The engine is shutting down. Exports leave their queue groups and answer what they have.
    Leaving,
    /// The bridge was dropped. Imports still work, since an exported actor may need them.
    Closing,
    /// Exports refuse what is left, and imports send what they have.
    Flushing,
}

pub struct Link {
    pub engine: EngineHandle,
    pub client: Client,
    pub connector: Connector,
    pub asks: OpenAsks,
    pub buffer: Buffer,
    pub counters: Counters,
    /// A reply's subject is this, a dot and the ask's token.
    pub inbox: String,
    pub liveness: Liveness,
    statistics: Arc<Statistics>,
    phase: watch::Sender<Phase>,
    is_closed: AtomicBool,
    is_clustered: bool,
}

impl Link {
    pub fn new(
        engine: EngineHandle,
        client: Client,
        connector: Connector,
        liveness: Liveness,
    ) -> Self {
        Self {
            asks: OpenAsks::new(client.timeout()),
            buffer: Buffer::new(engine.clone()),
            counters: Counters::default(),
            inbox: client.new_inbox(),
            liveness,
            statistics: client.statistics(),
            phase: watch::Sender::new(Phase::Open),
            is_closed: AtomicBool::new(false),
            is_clustered: client.server_info().cluster.is_some(),
            engine,
            client,
            connector,
        }
    }

    pub fn reply_subjects(&self) -> Subject {
        format!("{}.*", self.inbox).into()
    }

    pub fn is_connected(&self) -> bool {
        !self.is_closed() && self.client.connection_state() == State::Connected
    }

    /// Whether its server is one of several.
    pub fn is_clustered(&self) -> bool {
        self.is_clustered
    }

    /// How often it has connected.
    pub fn connects(&self) -> u64 {
        self.statistics.connects.load(Relaxed)
    }

    pub fn stats(&self) -> BridgeStats {
        self.counters.read(self.connects().saturating_sub(1))
    }

    pub async fn respond(&self, asker: Subject, answer: Result<Vec<u8>, WireError>) {
        let published = match answer {
            Ok(json) => self.client.publish(asker.clone(), json.into()).await,
            Err(error) => {
                let (headers, details) = error.write(self.client.max_payload());
                self.client
                    .publish_with_headers(asker.clone(), headers, details.into())
                    .await
            }
        };
        self.counters.add_progress();
        match published {
            Ok(()) => self.counters.add_sent(),
            Err(error) => self.counters.add_dropped(1, &asker, error),
        }
    }

    /// Returns once the server has all that was sent, or at once if it is away.
    pub async fn flush(&self) {
        if self.is_connected() {
            _ = tokio::time::timeout(GRACE, round_trip(&self.client)).await;
        }
    }

    pub fn advance_to(&self, phase: Phase) {
        self.phase
            .send_if_modified(|now| mem::replace(now, phase.max(*now)) < phase);
    }

    pub fn is_closing(&self) -> bool {
        *self.phase.borrow() >= Phase::Closing
    }

    pub async fn reached(&self, phase: Phase) {
        _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }

    /// `None` if `work` is still waiting when the bridge stops waiting for its exports.
    pub async fn unless_flushing<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = work => Some(output),
            () = self.reached(Phase::Flushing) => None,
        }
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.asks.close();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }
}
