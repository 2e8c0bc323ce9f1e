//! Actors in other processes and on other machines, reached through [NATS](https://nats.io).
//!
//! A [`Bridge`] exports a local actor or entity under a subject, and imports a subject as a
//! [`Recipient`](crate::Recipient). Events travel as JSON, and arrive at most once.
//!
//! ```no_run
//! use qb_runtime::nats::Bridge;
//! use qb_runtime::prelude::*;
//!
//! #[event(reply = u64)]
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Square(u64);
//!
//! #[actor]
//! struct Squarer;
//!
//! #[actor]
//! impl Squarer {
//!     #[on]
//!     fn square(&self, Square(n): Square) -> u64 {
//!         n * n
//!     }
//! }
//!
//! # fn main() -> Result<(), qb_runtime::BoxError> {
//! let engine = Engine::builder().start()?;
//! let bridge = Bridge::connect(&engine, "nats://127.0.0.1:4222")?;
//!
//! // In one process:
//! bridge.export::<Square>("math.square", engine.spawn(Squarer).recipient())?;
//! // In another:
//! assert_eq!(bridge.import("math.square").ask(Square(7)).wait()?, 49);
//! # Ok(()) }
//! ```

mod bridge;
mod buffer;
mod connect;
mod credit;
mod error;
mod export;
mod failover;
mod forwards;
mod import;
mod intake;
mod link;
#[cfg(feature = "metrics")]
mod metrics;
mod open_asks;
mod outbox;
mod pace;
mod permissions;
mod publisher;
mod refusals;
mod relay;
mod stats;
mod subject;
mod subscription;
mod tls;
mod window;
mod wire;
mod worker;

pub use async_nats::ConnectOptions;
pub use bridge::Bridge;
pub use error::BridgeError;
pub use stats::BridgeStats;
#[cfg(feature = "postgres")]
pub(crate) use {
    buffer::{Buffer, Reservation},
    link::{CLOSED, GRACE, Link, Phase},
    permissions::{check_publish, check_subscribe},
    stats::Counters,
    subscription::round_trip,
    wire::{WireError, cost, time_to_answer},
    worker::Spawner,
};
