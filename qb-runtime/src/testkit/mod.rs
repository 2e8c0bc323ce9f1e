//! The engine's own code on the caller's thread, with virtual time and an order drawn from a seed.

mod choices;
#[cfg(all(feature = "nats", feature = "postgres"))]
mod cluster;
mod deadlock;
mod diagram;
mod explore;
mod host_runtime;
#[cfg(feature = "net")]
mod network;
mod probe;
mod recorder;
mod sim;
#[cfg(feature = "store")]
mod trial;

#[cfg(all(feature = "nats", feature = "postgres"))]
pub use cluster::{SimCluster, SimHost};
pub use explore::Seeds;
#[cfg(feature = "net")]
pub use network::Peer;
pub use probe::Probe;
pub use sim::Sim;
#[cfg(feature = "store")]
pub use trial::Trial;
