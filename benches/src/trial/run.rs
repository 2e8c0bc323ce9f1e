//! One run of one workload on one runtime, in this process, with its sum checked.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::runtime::Runtime;
use crate::work::race::Outcome;
use crate::work::{Job, Workload};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Run {
    pub runtime: Runtime,
    pub workload: Workload,
    pub cores: usize,
    pub units: u64,
}

impl Run {
    /// The same at about this size.
    pub fn of(self, units: f64) -> Self {
        Self {
            units: self.workload.fit(units),
            ..self
        }
    }

    pub fn times(self, factor: f64) -> Self {
        self.of(self.units as f64 * factor)
    }

    /// The same without guards.
    pub fn plain(self) -> Self {
        Self {
            workload: self.workload.plain(),
            ..self
        }
    }

    pub fn execute(self) -> Result<Outcome> {
        let job = Job::new(self.workload, self.units, self.cores);
        self.check(self.runtime.run(&job)?)
    }

    fn check(self, outcome: Outcome) -> Result<Outcome> {
        let expected = self.workload.expected_sum(self.units);
        ensure!(
            outcome.sum == expected,
            "the sum is {}, not {expected}",
            outcome.sum
        );
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_sum_is_an_error() {
        let run = Run {
            runtime: Runtime::Qb,
            workload: Workload::Counting,
            cores: 1,
            units: 4,
        };
        let check = |sum| {
            run.check(Outcome {
                sum,
                ..Outcome::default()
            })
        };
        assert_eq!(check(10).unwrap().sum, 10);
        assert_eq!(check(9).unwrap_err().to_string(), "the sum is 9, not 10");
    }
}
