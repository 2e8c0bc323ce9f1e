//! What a run found. This is also the format of `--json`.

use std::{fmt, fs, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::allocator::Allocator;
use crate::build_time::BuildTimes;
use crate::http_rates::HttpRates;
use crate::ledger_rates::LedgerRates;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::service_figures::ServiceFigure;
use crate::statistics::median;
use crate::trial::Sample;
use crate::work::Workload;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub machine: Machine,
    pub runs: u16,
    pub millis: u32,
    pub scale: f64,
    pub measurements: Vec<Measurement>,
    #[serde(default)]
    pub ledger: Vec<LedgerRates>,
    #[serde(default)]
    pub services: Vec<ServiceFigure>,
    #[serde(default)]
    pub http: Vec<HttpRates>,
    pub build_times: Option<BuildTimes>,
    /// A cell with a failed run is named here, and has no measurement.
    pub failures: Vec<String>,
}

impl Results {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            machine: Machine::this()?,
            runs: options.runs(),
            millis: options.millis(),
            scale: options.scale(),
            ..Self::default()
        })
    }

    pub fn get(&self, cell: Cell) -> Option<&Measurement> {
        self.measurements
            .iter()
            .find(|measurement| measurement.cell == cell)
    }

    pub fn median(&self, cell: Cell) -> Option<f64> {
        Some(self.get(cell)?.median)
    }

    /// The first cell's median divided by the second's.
    pub fn ratio(&self, cell: Cell, base: Cell) -> Option<f64> {
        Some(self.median(cell)? / self.median(base)?)
    }

    pub fn method(&self) -> String {
        let scale = if self.scale == 1.0 {
            String::new()
        } else {
            format!(", sizes × {}", self.scale)
        };
        format!("{}; median of {}{scale}", self.machine, self.runs)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Machine {
    cpu: String,
    cpus: usize,
}

impl Machine {
    fn this() -> Result<Self> {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let cpu = model
            .map_or(std::env::consts::ARCH, |(_, name)| name)
            .to_owned();
        Ok(Self {
            cpu,
            cpus: thread::available_parallelism()?.get(),
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} usable CPUs", self.cpu, self.cpus)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub workload: Workload,
    pub cores: usize,
    pub runtime: Runtime,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Size {
    Standard,
    Tenfold,
}

impl Cell {
    pub fn new(workload: Workload, cores: usize, runtime: Runtime) -> Self {
        Self {
            workload,
            cores,
            runtime,
            size: Size::Standard,
        }
    }

    pub fn qb(workload: Workload, cores: usize) -> Self {
        Self::new(workload, cores, Runtime::Qb)
    }

    pub fn on(self, runtime: Runtime) -> Self {
        Self { runtime, ..self }
    }

    pub fn tenfold(self) -> Self {
        Self {
            size: Size::Tenfold,
            ..self
        }
    }

    /// The standard size, before `--scale`.
    pub fn units(self) -> f64 {
        let standard = self.workload.size() as f64;
        if self.workload.measures_memory() && !self.runtime.is_qb() {
            // A million of the peers' actors would take gigabytes.
            standard / 10.0
        } else {
            standard
        }
    }

    pub fn place(self) -> String {
        format!(
            "{} on {} core{}",
            self.workload,
            self.cores,
            if self.cores == 1 { "" } else { "s" }
        )
    }
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub cell: Cell,
    /// The better one, which the samples are from.
    pub allocator: Allocator,
    /// Whether the size was reduced to fit the length of a trial.
    pub cut: bool,
    /// In the unit of [`Workload::unit`].
    pub median: f64,
    /// The median with the other allocator, from fewer trials.
    pub other_allocator: Option<f64>,
    /// Heap allocations per unit in steady state.
    pub allocations: Option<f64>,
    pub samples: Vec<Sample>,
}

impl Measurement {
    pub fn new(cell: Cell, allocator: Allocator, cut: bool, samples: &[Sample]) -> Self {
        Self {
            cell,
            allocator,
            cut,
            median: median(samples.iter().map(|sample| sample.figure)),
            other_allocator: None,
            allocations: None,
            samples: samples.to_vec(),
        }
    }

    pub fn with(&self, allocator: Allocator) -> Option<f64> {
        if allocator == self.allocator {
            Some(self.median)
        } else {
            self.other_allocator
        }
    }

    /// The median of a figure, over the trials that have it.
    pub fn typical(&self, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let mut figures = self.samples.iter().filter_map(figure).peekable();
        figures.peek().is_some().then(|| median(figures))
    }

    pub fn worst(&self) -> f64 {
        self.samples
            .iter()
            .map(|sample| sample.figure)
            .fold(0.0, f64::max)
    }

    pub fn floor(&self) -> Option<f64> {
        self.typical(sound_floor)
    }

    /// Each trial is divided by the floor next to it.
    pub fn over_floor(&self) -> Option<f64> {
        self.typical(|sample| Some(sample.figure / sound_floor(sample)?))
    }

    /// Each trial of a workload with guards is divided by its own plain runs.
    pub fn over_plain(&self) -> Option<f64> {
        self.typical(|sample| Some(sample.figure / sample.plain?))
    }
}

/// A floor above its trial is none: the host has moved the CPUs in between, or held one up.
fn sound_floor(sample: &Sample) -> Option<f64> {
    sample.floor.filter(|&floor| floor <= sample.figure)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A measurement of trials with these figures and floors.
    pub fn measured(cell: Cell, trials: &[(f64, Option<f64>)]) -> Measurement {
        let sample = |&(figure, floor)| Sample {
            units: 1,
            figure,
            cpu: None,
            percentiles: None,
            floor,
            plain: None,
        };
        let samples: Vec<_> = trials.iter().map(sample).collect();
        Measurement::new(cell, Allocator::System, false, &samples)
    }

    #[test]
    fn a_trial_is_judged_by_its_own_floor_unless_that_is_above_it() {
        let over_floor = |trials| measured(Cell::qb(Workload::PingPong, 2), trials).over_floor();
        let trials = [
            (218.0, Some(551.0)),
            (200.0, Some(100.0)),
            (1_000.0, Some(500.0)),
        ];
        assert_eq!(over_floor(&trials), Some(2.0));
        assert_eq!(over_floor(&trials[..1]), None);
    }

    #[test]
    fn a_guarded_trial_is_judged_by_its_own_plain_runs() {
        let trials = [12.0, 150.0, 44.0].map(|figure| (figure, None));
        let mut guarded = measured(Cell::qb(Workload::GuardedRing, 1), &trials);
        assert_eq!(guarded.over_plain(), None);
        for (sample, plain) in guarded.samples.iter_mut().zip([8.0, 100.0, 11.0]) {
            sample.plain = Some(plain);
        }
        assert_eq!(guarded.over_plain(), Some(1.5));
    }
}
