//! Runs that sleep, on SQLite. Each program is a process of its own, so that its memory is its own.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use qb_runtime::prelude::*;
use qb_runtime::workflow::Flow;
use qb_runtime::{BoxError, Store};

use super::load::Load;
use super::payments::IN_FLIGHT;

#[actor]
struct Sleeper(bool);

#[actor(durable = self.0)]
impl Sleeper {
    #[workflow]
    async fn park(flow: Flow<Self>) -> Result<(), BoxError> {
        flow.update("begin", |sleeper, _| sleeper.0 = true).await?;
        Ok(flow.sleep("a day", Duration::from_secs(86_400)).await?)
    }

    #[call]
    fn is_parked(&self) -> bool {
        self.0
    }
}

#[derive(clap::Args, Clone)]
pub struct Program {
    file: PathBuf,
    /// How many runs to start. With none, it only asks for one that an earlier program started
    runs: u64,
}

impl Program {
    /// Prints the seconds until its last answer, and the MiB that are then resident.
    pub fn run(&self) -> Result<()> {
        let (started, load) = (Instant::now(), Load::new()?);
        let sleepers = load
            .engine
            .entities("sleepers")
            .store(&Store::sqlite(&self.file)?)
            .start(|_| Sleeper(false))?;
        let is_first = self.runs > 0;
        load.run(0..self.runs.max(1), IN_FLIGHT, move |key| {
            let sleeper = sleepers.get(key);
            is_first.then(|| sleeper.send(SleeperPark));
            sleeper.is_parked()
        })?;
        let bytes = memory_stats::memory_stats()
            .context("cannot read the memory in use")?
            .physical_mem;
        println!(
            "{} {}",
            started.elapsed().as_secs_f64(),
            bytes as f64 / f64::from(1 << 20)
        );
        load.finish()
    }
}

/// MiB in the program that started them; MiB, and seconds until it serves, in the next.
pub fn measure(runs: u64) -> Result<[f64; 3]> {
    let folder = tempfile::tempdir()?;
    let program = |runs: u64| {
        let output = Command::new(std::env::current_exe()?)
            .arg("parked")
            .arg(folder.path().join("parked.db"))
            .arg(runs.to_string())
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let printed = String::from_utf8(output.stdout)?;
        let (seconds, memory) = printed.trim().split_once(' ').context("no figures")?;
        Ok((seconds.parse()?, memory.parse()?))
    };
    let ((_, first), (seconds, next)) = (program(runs)?, program(0)?);
    Ok([first, next, seconds])
}
