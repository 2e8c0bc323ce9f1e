//! Durable entities on many machines. Postgres decides who owns a key, and NATS carries the events.
//!
//! Keys are divided into shards. A row in Postgres names each shard's host, and has an epoch that grows with every move.
//! One thread, the keeper, renews this process's leases, reads who owns what, and takes and hands over shards
//! (`hosting.rs`). It tells the cores through `Holdings`, and the bridge's thread through `Routes`. A directory gives the
//! events for keys that it does not have to `outbound.rs`, and those from other processes come through `inbound.rs`.

mod attach;
mod census;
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
mod node;
mod outbound;
mod router;
mod routes;
mod wire;

pub use error::ClusterError;
pub use handle::Cluster;
pub use join::ClusterBuilder;
pub use member::Member;
