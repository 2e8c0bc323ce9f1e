//! Plans the cells, measures them in turn, and prints and judges the results.

mod measure;
mod plan;
pub mod results;
pub mod tables;
mod targets;
mod trial;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::results::Results;
pub use self::trial::Trial;
use crate::options::Options;

pub fn run(options: &Options) -> Result<()> {
    let rows = plan::rows(options);
    ensure!(
        !rows.is_empty(),
        "these options leave nothing to run; see --help for the workloads"
    );
    let json = JsonFile::create(options.json.as_deref())?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times say little; use --release");
    }

    let mut results = Results::new(options)?;
    for row in rows {
        measure::row(&row, options, &mut results);
    }
    results.targets = targets::judge(&results);
    tables::print(&results);
    json.write(&results)?;
    ensure!(
        results.failures.is_empty(),
        "some runs failed:\n{}",
        results.failures.join("\n")
    );
    Ok(())
}

/// Where `--json` goes. It is created first, so that a bad path does not cost a whole run.
pub struct JsonFile(Option<File>);

impl JsonFile {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let create = |path: &Path| {
            File::create(path).with_context(|| format!("cannot write {}", path.display()))
        };
        path.map(create).transpose().map(Self)
    }

    pub fn write(self, results: &impl Serialize) -> Result<()> {
        if let Some(mut file) = self.0 {
            writeln!(file, "{}", serde_json::to_string_pretty(results)?)?;
        }
        Ok(())
    }
}
