//! What the workloads are, apart from any runtime: sizes, arithmetic and expected sums. Each
//! runtime's actors wrap the plain structs here, so that all of them do the same work.

pub mod bank;
pub mod big;
pub mod fib;
pub mod idle;
pub mod race;
pub mod rally;
pub mod report;
pub mod ring;
pub mod stream;
mod tally;
pub mod timers;
mod workload;

pub use race::Race;
pub use tally::{Requests, Total};
pub use workload::Workload;

/// One run of one workload.
#[derive(Clone)]
pub struct Job {
    pub workload: Workload,
    pub units: u64,
    pub cores: usize,
    pub race: Race,
}

impl Job {
    pub fn new(workload: Workload, units: u64, cores: usize) -> Self {
        let race = Race::new(workload.finishers(units));
        Self {
            workload,
            units,
            cores,
            race,
        }
    }

    /// The core of the actor with this index, when actors are dealt out in turn.
    pub fn core(&self, index: usize) -> usize {
        index % self.cores
    }
}
