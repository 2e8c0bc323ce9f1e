//! What the macros cost: the time to build one generated program in qb and in kameo.

mod program;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::program::{Dialect, HANDLERS};
use crate::harness::JsonFile;
use crate::harness::results::{Machine, median};
use crate::harness::tables::{figure, show};
use crate::options::Options;

const ACTORS: f64 = 200.0;
const COMMANDS: [&str; 2] = ["check", "build"];

#[derive(Serialize)]
struct BuildTimes {
    machine: Machine,
    runs: u16,
    actors: u64,
    handlers_per_actor: u64,
    commands: Vec<Timing>,
}

#[derive(Serialize)]
struct Timing {
    command: &'static str,
    qb_seconds: f64,
    kameo_seconds: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let json = JsonFile::create(options.json.as_deref())?;
    let (actors, runs) = ((ACTORS * options.scale()).ceil() as u64, options.runs());
    let (qb, kameo) = (
        Package::prepare(&program::QB)?,
        Package::prepare(&program::KAMEO)?,
    );

    let mut commands = Vec::new();
    for command in COMMANDS {
        eprintln!("timing cargo {command}");
        let round = |_| Ok((qb.time(command, actors)?, kameo.time(command, actors)?));
        let rounds: Vec<_> = (0..runs).map(round).collect::<Result<_>>()?;
        commands.push(Timing {
            command,
            qb_seconds: median(rounds.iter().map(|round| round.0)),
            kameo_seconds: median(rounds.iter().map(|round| round.1)),
        });
    }
    qb.check_sum(actors)?;
    kameo.check_sum(actors)?;

    let times = BuildTimes {
        machine: Machine::this()?,
        runs,
        actors,
        handlers_per_actor: HANDLERS,
        commands,
    };
    print(&times);
    json.write(&times)
}

fn print(
    BuildTimes {
        machine,
        runs,
        actors,
        handlers_per_actor,
        commands,
    }: &BuildTimes,
) {
    println!("{machine}; median of {runs}");
    println!(
        "{actors} actors × {handlers_per_actor} handlers; dev profile, not incremental, dependencies already built\n"
    );
    let rows = commands.iter().map(|timing| {
        let ratio = timing.qb_seconds / timing.kameo_seconds;
        let verdict = if ratio <= 1.0 { "met" } else { "MISSED" };
        let command = format!("cargo {}", timing.command);
        vec![
            command,
            figure(timing.qb_seconds),
            figure(timing.kameo_seconds),
            figure(ratio),
            verdict.to_owned(),
        ]
    });
    show(
        &["command", "qb, s", "kameo, s", "qb ÷ kameo", "goal: ≤ 1"],
        rows,
    );
}

/// A package of its own, under the workspace's target folder.
struct Package {
    dialect: &'static Dialect,
    folder: PathBuf,
}

impl Package {
    /// Writes the package and builds its dependencies, at the versions of the workspace's lock file.
    fn prepare(dialect: &'static Dialect) -> Result<Self> {
        eprintln!("building the dependencies of the {} program", dialect.name);
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("no workspace")?;
        let folder = workspace.join("target/build-time").join(dialect.name);
        fs::create_dir_all(folder.join("src"))?;
        fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::write(folder.join("Cargo.toml"), dialect.manifest())?;
        fs::write(folder.join("src/main.rs"), "fn main() {}")?;
        let package = Self { dialect, folder };
        for command in COMMANDS {
            package.cargo(command)?;
        }
        Ok(package)
    }

    fn time(&self, command: &str, actors: u64) -> Result<f64> {
        // Writing the file anew is what makes cargo compile it again.
        fs::write(self.folder.join("src/main.rs"), self.dialect.source(actors))?;
        let started = Instant::now();
        self.cargo(command)?;
        Ok(started.elapsed().as_secs_f64())
    }

    fn check_sum(&self, actors: u64) -> Result<()> {
        let (printed, expected) = (self.cargo("run")?, program::expected_sum(actors));
        let (name, printed) = (self.dialect.name, printed.trim());
        ensure!(
            printed == expected.to_string(),
            "the sum of the {name} program is {printed}, not {expected}"
        );
        Ok(())
    }

    fn cargo(&self, command: &str) -> Result<String> {
        let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
            .args([command, "--quiet", "--target-dir", "../target"])
            .env("CARGO_INCREMENTAL", "0")
            .current_dir(&self.folder)
            .output()
            .context("cannot run cargo")?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "cargo {command} failed in {}:\n{errors}",
            self.folder.display()
        );
        Ok(String::from_utf8(output.stdout)?)
    }
}
