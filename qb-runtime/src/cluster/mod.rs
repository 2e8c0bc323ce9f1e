//! Durable entities on many machines. Postgres decides who owns a key, and NATS carries the events.
//!
//! Keys are divided into shards. A row in Postgres names each shard's host, and has an epoch that grows with every move.
//! Two state machines do the work. Neither reads a real clock or names a client, so a simulator runs the same code.
//!
//! - The `Keeper` renews this process's leases, reads who owns what, and takes and hands over shards (`hosting.rs`). It
//!   gives out a `Round` for the database, and is handed the answer. It tells the cores through `Holdings`.
//! - The `Courier` takes events to their owners (`outbound.rs`, `peers.rs`) and takes in those of others (`inbound.rs`).
//!   It is handed messages, and sends through a `Transport`.

mod attach;
mod census;
mod courier;
mod departure;
mod error;
mod handle;
mod holdings;
mod hosting;
mod inbound;
mod job;
mod join;
mod keeper;
mod member;
mod nats;
mod node;
mod outbound;
mod peers;
mod router;
mod routes;
#[cfg(feature = "testkit")]
mod simulated;
mod transport;
mod wire;

pub use error::ClusterError;
pub use handle::Cluster;
pub use join::ClusterBuilder;
pub use member::Member;
#[cfg(feature = "testkit")]
pub use simulated::{SimulatedHost, SimulatedServers};
