//! Restart policies, health checks and watches.

mod health;
mod policy;
mod spawn;
mod supervisor;
mod watch;

pub use policy::{GiveUp, Restart, RestartScope};
