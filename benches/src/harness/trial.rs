//! One run of one workload on one runtime, with its sum checked.

use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Result, ensure};
use clap::Args;

use crate::runtime::Runtime;
use crate::work::race::Outcome;
use crate::work::{Job, Workload};

#[derive(Args, Clone, Copy)]
pub struct Trial {
    pub runtime: Runtime,
    pub workload: Workload,
    pub cores: usize,
    pub units: u64,
}

impl Trial {
    pub fn run(self) -> Result<Outcome> {
        let outcome = if self.workload.measures_memory() {
            self.run_isolated()
        } else {
            self.run_here()
        };
        self.check(outcome?)
    }

    /// The child's side of [`run_isolated`](Self::run_isolated).
    pub fn serve(self) -> Result<()> {
        Ok(serde_json::to_writer(io::stdout(), &self.run_here()?)?)
    }

    fn run_here(self) -> Result<Outcome> {
        self.runtime
            .run(&Job::new(self.workload, self.units, self.cores))
    }

    /// Memory that earlier runs have freed would hide what this one takes.
    fn run_isolated(self) -> Result<Outcome> {
        let child = Command::new(env::current_exe()?)
            .arg("isolated")
            .args([self.runtime.to_string(), self.workload.to_string()])
            .args([self.cores.to_string(), self.units.to_string()])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(
            child.status.success(),
            "its process ended with {}",
            child.status
        );
        Ok(serde_json::from_slice(&child.stdout)?)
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
        let trial = Trial {
            runtime: Runtime::Qb,
            workload: Workload::Counting,
            cores: 1,
            units: 4,
        };
        let check = |sum| {
            trial.check(Outcome {
                sum,
                ..Outcome::default()
            })
        };
        assert_eq!(check(10).unwrap().sum, 10);
        assert_eq!(check(9).unwrap_err().to_string(), "the sum is 9, not 10");
    }
}
