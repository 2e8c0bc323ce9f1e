//! The simulator and the threads behind one face.

use std::thread;
use std::time::{Duration, Instant};

use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{AskError, Builder, EngineHandle, Pinning, RunReport};

const PAUSE: Duration = Duration::from_micros(500);
const SIMULATED_PATIENCE: Duration = Duration::from_secs(1);
/// Only a run that hangs waits this long.
const REAL_PATIENCE: Duration = Duration::from_secs(30);

pub enum Driver {
    Simulator(Sim),
    Threads(Engine),
}

pub type Start = fn(u64, Builder) -> Driver;

/// Waits in real time until `complaint` has none, and otherwise returns its last.
pub fn wait_out(mut complaint: impl FnMut() -> Option<String>) -> Option<String> {
    let deadline = Instant::now() + REAL_PATIENCE;
    loop {
        let last = complaint()?;
        if Instant::now() > deadline {
            return Some(last);
        }
        thread::sleep(PAUSE);
    }
}

impl Driver {
    pub fn simulator(seed: u64, builder: Builder) -> Self {
        Self::Simulator(Sim::from_builder(seed, builder))
    }

    /// With an odd seed the cores run Tokio, if that is built.
    pub fn threads(_seed: u64, builder: Builder) -> Self {
        #[cfg(feature = "ecosystem")]
        let builder = if _seed % 2 == 1 {
            builder.tokio_on_cores()
        } else {
            builder
        };
        Self::Threads(builder.pinning(Pinning::Off).start().unwrap())
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulator(_))
    }

    pub fn sim(&self) -> Option<&Sim> {
        match self {
            Self::Simulator(sim) => Some(sim),
            Self::Threads(_) => None,
        }
    }

    pub fn handle(&self) -> EngineHandle {
        match self {
            Self::Simulator(sim) => sim.handle(),
            Self::Threads(engine) => engine.handle(),
        }
    }

    pub fn run<A: Ask>(&self, ask: A) -> Result<A::Reply, AskError> {
        match self {
            Self::Simulator(sim) => sim.run(ask),
            Self::Threads(_) => ask.wait(),
        }
    }

    pub fn pause(&self, duration: Duration) {
        match self {
            Self::Simulator(sim) => sim.advance(duration),
            Self::Threads(_) => thread::sleep(duration),
        }
    }

    /// Lets the engine run until `complaint` has none, and otherwise returns its last.
    pub fn run_out(&self, mut complaint: impl FnMut() -> Option<String>) -> Option<String> {
        let Self::Simulator(sim) = self else {
            return wait_out(complaint);
        };
        let deadline = sim.elapsed() + SIMULATED_PATIENCE;
        while sim.elapsed() < deadline {
            complaint()?;
            sim.advance(PAUSE);
        }
        complaint()
    }

    pub fn shutdown(self) -> RunReport {
        match self {
            Self::Simulator(sim) => sim.shutdown(),
            Self::Threads(engine) => engine.shutdown(),
        }
    }
}
