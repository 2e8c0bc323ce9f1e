//! The figures of one trial.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::run::Run;
use crate::statistics::percentile;
use crate::work::Workload;
use crate::work::race::Outcome;

/// With fewer round trips, p99.9 would be just the slowest.
const ENOUGH_FOR_P999: usize = 1_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    /// The size of each run.
    pub units: u64,
    /// In the unit of [`Workload::unit`].
    pub figure: f64,
    /// Nanoseconds of CPU time per unit.
    pub cpu: Option<f64>,
    pub percentiles: Option<Percentiles>,
    /// The cache-line floor next to this trial, in the unit of `figure`.
    pub floor: Option<f64>,
    /// For a workload with guards: the figure without them, from runs before and after each of this trial's.
    pub plain: Option<f64>,
}

/// Of single round trips, in nanoseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
    pub p999: Option<f64>,
}

impl Sample {
    /// Takes the outcomes of one or more repeats of a run together.
    pub fn new(
        Run {
            workload, units, ..
        }: Run,
        outcomes: &[Outcome],
    ) -> Self {
        let mean =
            |of: fn(&Outcome) -> f64| outcomes.iter().map(of).sum::<f64>() / outcomes.len() as f64;
        let round_trips = || {
            outcomes
                .iter()
                .flat_map(|outcome| &outcome.round_trips)
                .map(nanoseconds)
        };
        let count = round_trips().count();
        let percentiles = (count > 0).then(|| Percentiles {
            p50: percentile(round_trips(), 0.5),
            p99: percentile(round_trips(), 0.99),
            p999: (count >= ENOUGH_FOR_P999).then(|| percentile(round_trips(), 0.999)),
        });
        let bytes = mean(|outcome| outcome.resident_bytes as f64);
        let figure = match percentiles {
            Some(percentiles) if Workload::OPEN_LOOP.contains(&workload) => percentiles.p99,
            Some(percentiles) => percentiles.p50,
            None if workload == Workload::IdleEngine => bytes / f64::from(1 << 20),
            None if workload.measures_memory() => bytes / units as f64,
            None => mean(|outcome| nanoseconds(&outcome.elapsed)) / units as f64,
        };
        let cpu = mean(|outcome| nanoseconds(&outcome.cpu)) / units as f64;
        Self {
            units,
            figure,
            cpu: (!workload.measures_memory()).then_some(cpu),
            percentiles,
            floor: None,
            plain: None,
        }
    }
}

fn nanoseconds(duration: &Duration) -> f64 {
    duration.as_nanos() as f64
}
