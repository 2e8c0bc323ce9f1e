//! What a run found. This is also the format of `--json`.

use std::{fmt, fs, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::targets::Judgement;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::work::Workload;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub machine: Machine,
    pub runs: u16,
    pub scale: f64,
    pub measurements: Vec<Measurement>,
    /// A cell with a failed run is named here, and has no measurement.
    pub failures: Vec<String>,
    pub targets: Vec<Judgement>,
}

impl Results {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            machine: Machine::this()?,
            runs: options.runs(),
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

    /// How many times faster a cell is than the best of actix, kameo and ractor, if all three ran.
    pub fn lead(&self, cell: Cell) -> Option<f64> {
        let mut peers = Runtime::ON_TOKIO.into_iter();
        peers.try_fold(f64::INFINITY, |least, peer| {
            Some(least.min(self.ratio(cell.on(peer), cell)?))
        })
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
    pub fn this() -> Result<Self> {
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

    /// The size before `--scale`.
    pub fn units(self) -> f64 {
        let standard = self.workload.size() as f64;
        match self.size {
            Size::Tenfold => standard * 10.0,
            // A million of the peers' actors would take gigabytes.
            _ if self.workload == Workload::Idle && !self.runtime.is_qb() => standard / 10.0,
            Size::Standard => standard,
        }
    }

    pub fn counts_allocations(self) -> bool {
        self == Self::qb(self.workload, self.cores)
            && self.cores <= 2
            && Workload::STEADY.contains(&self.workload)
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
    /// The size that ran.
    pub units: u64,
    /// Whether the size was reduced to keep a slow cell within its time.
    pub cut: bool,
    /// In the unit of [`Workload::unit`].
    pub median: f64,
    pub samples: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<Tail>,
    /// Heap allocations per unit in steady state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocations: Option<f64>,
}

/// The slow round trips of the latency workload, in nanoseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tail {
    pub p99: f64,
    pub p999: f64,
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = sorted(values);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The least value that this share of the values does not exceed.
pub fn percentile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let values = sorted(values);
    values[(share * values.len() as f64).ceil() as usize - 1]
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_and_percentiles_go_by_rank() {
        assert_eq!(median([9.0, 1.0, 2.0].into_iter()), 2.0);
        assert_eq!(median([9.0, 1.0, 4.0, 2.0].into_iter()), 3.0);
        let thousand = || (1..=1_000).rev().map(f64::from);
        assert_eq!(
            [0.5, 0.99, 0.999].map(|share| percentile(thousand(), share)),
            [500.0, 990.0, 999.0]
        );
    }
}
