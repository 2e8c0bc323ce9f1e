//! What the workloads are, apart from any runtime: sizes, arithmetic and expected sums. Each
//! runtime's actors wrap the plain structs here, so that all of them do the same work.

pub mod bank;
pub mod big;
mod busy;
pub mod fib;
pub mod front;
pub mod idle;
pub mod open_loop;
pub mod race;
pub mod rally;
pub mod report;
pub mod ring;
pub mod skew;
pub mod sparse;
pub mod stream;
mod tally;
pub mod timers;
mod workload;

pub use race::Race;
pub use tally::{Requests, Total};
pub use workload::Workload;

/// The safety features that a run turns on, beyond the defaults.
#[derive(Clone, Copy, PartialEq)]
pub enum Guards {
    None,
    OnStall,
    /// A console, with a client that asks for snapshots.
    Console,
    /// A capacity and a supervisor on every actor, and `on_stall`.
    All,
}

/// One run of one workload.
#[derive(Clone)]
pub struct Job {
    /// The work itself, so never one of the guarded workloads.
    pub workload: Workload,
    pub guards: Guards,
    pub units: u64,
    pub cores: usize,
    pub race: Race,
}

impl Job {
    pub fn new(workload: Workload, units: u64, cores: usize) -> Self {
        Self {
            workload: workload.plain(),
            guards: workload.guards(),
            units,
            cores,
            race: Race::new(workload.finishers(units)),
        }
    }

    /// The core of the actor with this index, when actors are dealt out in turn.
    pub fn core(&self, index: usize) -> usize {
        index % self.cores
    }

    /// The bound of each mailbox, if the run has one. It is checked, but never reached.
    pub fn capacity(&self) -> Option<usize> {
        (self.guards == Guards::All).then_some(2 * self.units as usize + 1)
    }
}
