//! Runs the cells of a row in turn, round after round, so that a change in the machine's speed
//! reaches all of them alike.

use std::time::Duration;

use anyhow::Result;

use super::Trial;
use super::results::{Cell, Measurement, Results, Size, Tail, median, percentile};
use crate::allocations;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::work::Workload;
use crate::work::race::Outcome;

/// The share of a cell's size that warms it up and shows how slow it is.
const WARM_UP: f64 = 0.02;
const TENFOLD_RUNS: u16 = 3;
/// Enough for every queue and pool to have reached its size.
const UNITS_UNTIL_STEADY: f64 = 120_000.0;
/// Below this `--scale`, counting allocations would take longer than all the rest.
const LEAST_STEADY_SCALE: f64 = 0.1;

pub fn row(cells: &[Cell], options: &Options, results: &mut Results) {
    eprintln!("running {}", cells[0].place());
    let mut all: Vec<_> = cells
        .iter()
        .map(|&cell| Series::warm_up(cell, options))
        .collect();
    for _ in 0..options.runs() {
        all = all.into_iter().map(|series| series?.run_again()).collect();
    }
    for (cell, series) in cells.iter().zip(all) {
        match series.and_then(|series| series.summarise(options)) {
            Ok(measurement) => results.measurements.push(measurement),
            Err(error) => {
                results
                    .failures
                    .push(format!("{}, {}: {error:#}", cell.runtime, cell.place()))
            }
        }
    }
}

/// The runs of one cell.
struct Series {
    cell: Cell,
    trial: Trial,
    cut: bool,
    runs: u16,
    outcomes: Vec<Outcome>,
}

impl Series {
    fn warm_up(cell: Cell, options: &Options) -> Result<Self> {
        let full = cell.units() * options.scale();
        let mut units = full;
        let mut runs = options.runs();
        if cell.workload.measures_memory() {
            runs = 1;
        } else if cell.size == Size::Tenfold {
            runs = runs.min(TENFOLD_RUNS);
        } else {
            let short = trial(cell, full * WARM_UP);
            let seconds_per_unit = short.run()?.elapsed.as_secs_f64() / short.units as f64;
            if Runtime::ON_TOKIO.contains(&cell.runtime) || cell.cores > 2 {
                units = (options.seconds_per_run() / seconds_per_unit).clamp(full * WARM_UP, full);
            }
        }
        let cut = trial(cell, units).units < trial(cell, full).units;
        Ok(Self {
            cell,
            trial: trial(cell, units),
            cut,
            runs,
            outcomes: Vec::new(),
        })
    }

    fn run_again(mut self) -> Result<Self> {
        if self.outcomes.len() < self.runs.into() {
            self.outcomes.push(self.trial.run()?);
        }
        Ok(self)
    }

    fn summarise(self, options: &Options) -> Result<Measurement> {
        let Self { cell, cut, .. } = self;
        let units = self.trial.units;
        let figure = |outcome: &Outcome| match cell.workload {
            Workload::Latency => round_trip(outcome, 0.5),
            Workload::Idle => outcome.resident_bytes as f64 / units as f64,
            Workload::IdleEngine => outcome.resident_bytes as f64 / f64::from(1 << 20),
            _ => nanoseconds(&outcome.elapsed) / units as f64,
        };
        let samples: Vec<_> = self.outcomes.iter().map(figure).collect();
        let typical = |share| {
            median(
                self.outcomes
                    .iter()
                    .map(|outcome| round_trip(outcome, share)),
            )
        };
        let tail = (cell.workload == Workload::Latency).then(|| Tail {
            p99: typical(0.99),
            p999: typical(0.999),
        });
        Ok(Measurement {
            cell,
            units,
            cut,
            median: median(samples.iter().copied()),
            samples,
            tail,
            allocations: (cell.counts_allocations() && options.scale() >= LEAST_STEADY_SCALE)
                .then(|| steady_allocations(cell))
                .transpose()?,
        })
    }
}

fn trial(
    Cell {
        runtime,
        workload,
        cores,
        ..
    }: Cell,
    units: f64,
) -> Trial {
    Trial {
        runtime,
        workload,
        cores,
        units: workload.fit(units),
    }
}

/// Allocations per unit, from how many more a run makes when it is twice as long.
fn steady_allocations(cell: Cell) -> Result<f64> {
    let [short, long] = [1.0, 2.0].map(|times| trial(cell, times * UNITS_UNTIL_STEADY));
    let count =
        |trial: Trial| allocations::counting(|| trial.run()).map(|outcome| outcome.allocations);
    Ok(count(long)?.saturating_sub(count(short)?) as f64 / (long.units - short.units) as f64)
}

fn round_trip(outcome: &Outcome, share: f64) -> f64 {
    percentile(outcome.round_trips.iter().map(nanoseconds), share)
}

fn nanoseconds(duration: &Duration) -> f64 {
    duration.as_nanos() as f64
}
