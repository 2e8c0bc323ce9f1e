//! What the macros cost: the time to build one generated program in qb and in kameo.

mod program;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use self::program::{Dialect, HANDLERS};
use crate::markdown::{figure, show, with_commas};
use crate::statistics::median;

/// In the dev profile, not incrementally, and with the dependencies already built.
#[derive(Serialize, Deserialize)]
pub struct BuildTimes {
    pub handlers: u64,
    check: Option<Timing>,
    pub build: Timing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    qb_seconds: f64,
    kameo_seconds: f64,
}

impl Timing {
    pub fn ratio(self) -> f64 {
        self.qb_seconds / self.kameo_seconds
    }
}

impl BuildTimes {
    /// One `cargo build` of each program.
    pub fn once(handlers: u64) -> Result<Self> {
        Self::measure(handlers, 1, false)
    }

    pub fn with_check(handlers: u64, runs: u16) -> Result<Self> {
        Self::measure(handlers, runs, true)
    }

    fn measure(handlers: u64, runs: u16, checks: bool) -> Result<Self> {
        let actors = handlers.div_ceil(HANDLERS);
        let (qb, kameo) = (
            Package::write(&program::QB)?,
            Package::write(&program::KAMEO)?,
        );
        let timing = |command| -> Result<Timing> {
            qb.build_dependencies(command)?;
            kameo.build_dependencies(command)?;
            let round = |_| Ok((qb.time(command, actors)?, kameo.time(command, actors)?));
            let rounds: Vec<_> = (0..runs).map(round).collect::<Result<_>>()?;
            Ok(Timing {
                qb_seconds: median(rounds.iter().map(|round| round.0)),
                kameo_seconds: median(rounds.iter().map(|round| round.1)),
            })
        };
        let times = Self {
            handlers: actors * HANDLERS,
            check: checks.then(|| timing("check")).transpose()?,
            build: timing("build")?,
        };
        qb.check_sum(actors)?;
        kameo.check_sum(actors)?;
        Ok(times)
    }

    pub fn print(&self) {
        let timings = [
            ("`cargo check`", self.check),
            ("`cargo build`", Some(self.build)),
        ];
        let rows = timings.into_iter().filter_map(|(command, timing)| {
            let timing = timing?;
            let figures = [timing.qb_seconds, timing.kameo_seconds, timing.ratio()];
            Some(
                [command.to_owned()]
                    .into_iter()
                    .chain(figures.map(figure))
                    .collect(),
            )
        });
        let title = format!("Seconds for {} handlers", with_commas(self.handlers as i64));
        show(&[title.as_str(), "qb", "kameo", "Ratio"], rows);
    }
}

/// A package of its own, under the workspace's target folder.
struct Package {
    dialect: &'static Dialect,
    folder: PathBuf,
}

impl Package {
    /// Its dependencies are at the versions of the workspace's lock file.
    fn write(dialect: &'static Dialect) -> Result<Self> {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("no workspace")?;
        let folder = workspace.join("target/build-time").join(dialect.name);
        fs::create_dir_all(folder.join("src"))?;
        fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::write(folder.join("Cargo.toml"), dialect.manifest())?;
        Ok(Self { dialect, folder })
    }

    fn build_dependencies(&self, command: &str) -> Result<()> {
        fs::write(self.folder.join("src/main.rs"), "fn main() {}")?;
        self.cargo(command).map(drop)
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
