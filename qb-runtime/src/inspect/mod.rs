//! Snapshots of a running engine, and the console and the metrics that publish them.
//!
//! A snapshot has two sources. A helper thread samples whose turn it is on each core (`sampler.rs`), which works while a
//! core is blocked. Then each core counts what it holds (`census.rs`), in slices between its turns.

mod actor_info;
mod asks;
mod assemble;
mod awaits;
mod census;
#[cfg(all(feature = "console", unix))]
mod console;
#[cfg(feature = "console")]
pub mod console_schema;
mod durable;
#[cfg(feature = "metrics")]
mod metrics;
mod ranking;
mod sampler;
mod snapshot;
mod survey;
mod table;

pub use actor_info::ActorInfo;
#[cfg(feature = "store")]
pub use durable::Described;
pub use durable::{ClusterInfo, EntitiesInfo, EventInfo, HostInfo, RunInfo, StepInfo, StoreInfo};
#[cfg(all(feature = "metrics", any(feature = "nats", feature = "store")))]
pub use metrics::{publisher::Metric, sources::Sources};
pub use snapshot::{CoreInfo, Incident, Snapshot, TypeInfo};

impl crate::engine::Builder {
    /// What runs beside every engine.
    pub(crate) fn default_services() -> Vec<crate::engine::StartService> {
        vec![
            #[cfg(feature = "metrics")]
            Box::new(metrics::start),
        ]
    }
}
