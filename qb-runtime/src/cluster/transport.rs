//! What a cluster needs of a network.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;

use crate::nats::{Buffer, Counters};

pub struct Packet {
    /// A process, or else all of them.
    pub to: Option<Arc<str>>,
    /// If nobody listens, this comes back as `Command::Undelivered`.
    pub token: Option<u64>,
    pub payload: Bytes,
}

/// It may lose packets, but it delivers none twice, and keeps the order of those from one process to another.
pub trait Transport: Send + Sync {
    /// It does not block.
    fn send(&self, packet: Packet);

    /// Drops `guard` once the server has all that was sent, or is known to be away.
    fn flush(&self, guard: Box<dyn Send>);

    fn is_connected(&self) -> bool;

    /// For how long the server has not been heard.
    fn silence(&self) -> Duration;

    /// Whether the program has dropped its connection, or that has ended for good.
    fn is_closing(&self) -> bool;

    /// While the result exists, a connection that is closing stays open.
    fn delay_closing(&self) -> watch::Receiver<()>;

    fn max_payload(&self) -> usize;

    /// How long another process may be silent before what it was asked is in doubt.
    fn request_timeout(&self) -> Option<Duration>;

    fn buffer(&self) -> &Buffer;

    fn counters(&self) -> &Counters;
}
