//! Snapshots of a running engine, and the console and the metrics that publish them.
//!
//! A snapshot has two sources. A helper thread samples whose turn it is on each core (`sampler.rs`), which works while a
//! core is blocked. Then each core counts what it holds (`census.rs`), in slices between its turns.

mod actor_info;
mod asks;
mod assemble;
mod census;
mod cycles;
mod ranking;
mod sampler;
mod snapshot;
mod survey;
mod table;

pub use actor_info::ActorInfo;
pub use snapshot::{CoreInfo, Incident, Snapshot, TypeInfo};
