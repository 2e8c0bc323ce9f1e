//! Measurements that each have a process of their own, so that none inherits the heap of another.

mod run;
mod sample;
mod timed;

use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::run::Run;
pub use self::sample::{Percentiles, Sample};
pub use self::timed::Trial;
use crate::allocator::{self, Allocator};

/// Enough for every queue and pool to have reached its size.
const UNITS_UNTIL_STEADY: f64 = 120_000.0;

#[derive(Serialize, Deserialize)]
enum Task {
    Trial(Trial),
    Allocations(Run),
}

pub fn take(trial: Trial, allocator: Allocator) -> Result<Sample> {
    delegate(&Task::Trial(trial), allocator)
}

/// Allocations per unit, from how many more a run makes when it is twice as long.
pub fn steady_allocations(run: Run) -> Result<f64> {
    delegate(&Task::Allocations(run), Allocator::System)
}

/// The child's side of [`delegate`].
pub fn serve(task: &str) -> Result<()> {
    match serde_json::from_str(task)? {
        Task::Trial(trial) => serde_json::to_writer(io::stdout(), &trial.take_here()?)?,
        Task::Allocations(run) => serde_json::to_writer(io::stdout(), &count_here(run)?)?,
    }
    Ok(())
}

fn delegate<Answer: DeserializeOwned>(task: &Task, allocator: Allocator) -> Result<Answer> {
    let child = allocator
        .give_to(&mut Command::new(env::current_exe()?))
        .args(["trial", &serde_json::to_string(task)?])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        child.status.success(),
        "its process ended with {}",
        child.status
    );
    Ok(serde_json::from_slice(&child.stdout)?)
}

fn count_here(run: Run) -> Result<f64> {
    let [short, long] = [1.0, 2.0].map(|times| run.of(times * UNITS_UNTIL_STEADY));
    let count = |run: Run| allocator::counting(|| run.execute()).map(|outcome| outcome.allocations);
    Ok(count(long)?.saturating_sub(count(short)?) as f64 / (long.units - short.units) as f64)
}
