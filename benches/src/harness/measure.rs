//! Runs the cells of a group in turn, round after round, so that a change in the machine's speed
//! reaches all of them alike.

use std::time::Duration;

use anyhow::Result;

use super::plan;
use super::results::{Cell, Measurement, Results};
use crate::allocator::Allocator;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::statistics::median;
use crate::trial::{self, Run, Sample, Trial};
use crate::work::Workload;

/// The most trials of a cell whose trials take a second or more.
const FEW_TRIALS: usize = 3;
/// Below this `--scale`, counting allocations would take longer than all the rest.
const LEAST_STEADY_SCALE: f64 = 0.1;

pub fn group(cells: &[Cell], options: &Options, results: &mut Results) {
    let mut all: Vec<_> = cells
        .iter()
        .map(|&cell| Ok(Series::new(cell, options)))
        .collect();
    let rounds = usize::from(options.runs());
    for round in 0..rounds {
        // Each round begins with another cell.
        let first = round * cells.len().div_ceil(rounds);
        for turn in 0..cells.len() {
            let entry = &mut all[(first + turn) % cells.len()];
            if let Ok(series) = entry
                && let Err(error) = series.run_round(round)
            {
                *entry = Err(error);
            }
        }
    }
    for (cell, series) in cells.iter().zip(all) {
        match series.and_then(|series| series.summarise(options)) {
            Ok(measurements) => results.measurements.extend(measurements),
            Err(error) => {
                results
                    .failures
                    .push(format!("{}, {}: {error:#}", cell.runtime, cell.place()))
            }
        }
    }
}

/// The trials of one cell. The first third of the rounds try every allocator, and the rest the best.
struct Series {
    cell: Cell,
    trial: Trial,
    full_units: u64,
    rounds: usize,
    samples: Vec<(Allocator, Vec<Sample>)>,
    /// Taken next to the last trials of the standard size, if the cell grows.
    tenfold: Option<Vec<Sample>>,
}

impl Series {
    fn new(cell: Cell, options: &Options) -> Self {
        let Cell {
            runtime,
            workload,
            cores,
            ..
        } = cell;
        let units = workload.fit(cell.units() * options.scale());
        let keeps_size = workload.has_long_setup()
            || workload.is_paced()
            // The wait for the timers that fire would outweigh a short run.
            || workload == Workload::Timers
            || (workload.is_burst() && !runtime.is_slow() && cores <= 2);
        let most_rounds = match workload {
            _ if workload.measures_memory() => 1,
            _ if workload.has_long_setup() || runtime == Runtime::Erlang => FEW_TRIALS,
            _ => usize::MAX,
        };
        let allocators = if runtime.uses_allocator() {
            &options.allocators[..]
        } else {
            &[Allocator::System]
        };
        Self {
            cell,
            trial: Trial {
                run: Run {
                    runtime,
                    workload,
                    cores,
                    units,
                },
                length: Duration::from_millis(options.millis().into()),
                may_cut: !keeps_size && !options.uncut,
            },
            full_units: units,
            rounds: most_rounds.min(options.runs().into()),
            samples: allocators
                .iter()
                .map(|&allocator| (allocator, Vec::new()))
                .collect(),
            tenfold: plan::grows(options, cell).then(Vec::new),
        }
    }

    fn run_round(&mut self, round: usize) -> Result<()> {
        if round >= self.rounds {
            return Ok(());
        }
        if round < self.opening_rounds() {
            for turn in 0..self.samples.len() {
                self.take((round + turn) % self.samples.len())?;
            }
        } else {
            self.take(self.best())?;
        }
        if round + FEW_TRIALS >= self.rounds && self.tenfold.is_some() {
            let run = self.trial.run.times(10.0);
            let sample = trial::take(Trial { run, ..self.trial }, self.tenfold_allocator())?;
            self.tenfold.get_or_insert_default().push(sample);
        }
        Ok(())
    }

    /// The first trial settles the size for the others.
    fn take(&mut self, index: usize) -> Result<()> {
        let (allocator, samples) = &mut self.samples[index];
        let sample = trial::take(self.trial, *allocator)?;
        self.trial.run.units = sample.units;
        self.trial.may_cut = false;
        samples.push(sample);
        Ok(())
    }

    fn opening_rounds(&self) -> usize {
        self.rounds.div_ceil(3)
    }

    /// The index of the allocator that did best in the opening rounds.
    fn best(&self) -> usize {
        let opening = |&index: &usize| {
            let samples = self.samples[index].1.iter().take(self.opening_rounds());
            median(samples.map(|sample| sample.figure))
        };
        (0..self.samples.len())
            .min_by(|a, b| opening(a).total_cmp(&opening(b)))
            .expect("there is an allocator")
    }

    fn tenfold_allocator(&self) -> Allocator {
        if self.cell.workload.measures_memory() {
            Allocator::System
        } else {
            self.samples[self.best()].0
        }
    }

    fn summarise(self, options: &Options) -> Result<Vec<Measurement>> {
        let Self { cell, .. } = self;
        let cut = self.trial.run.units < self.full_units;
        let (allocator, samples) = &self.samples[self.best()];
        let mut standard = Measurement::new(cell, *allocator, cut, samples);
        standard.other_allocator = (self.samples.iter())
            .find(|(other, _)| other != allocator)
            .map(|(_, samples)| median(samples.iter().map(|sample| sample.figure)));
        let counts_allocations = cell.runtime == Runtime::Qb
            && cell.cores <= 2
            && Workload::STEADY.contains(&cell.workload)
            && options.scale() >= LEAST_STEADY_SCALE;
        if counts_allocations {
            standard.allocations = Some(trial::steady_allocations(self.trial.run)?);
        }
        let mut measurements = vec![standard];
        if let Some(samples) = &self.tenfold {
            measurements.push(Measurement::new(
                cell.tenfold(),
                self.tenfold_allocator(),
                cut,
                samples,
            ));
        }
        Ok(measurements)
    }
}
