//! Plans the cells, measures them in turn, and prints and judges the results.

mod judgement;
mod lead;
mod measure;
mod plan;
pub mod results;
mod tables;
mod targets;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::judgement::Judgement;
use self::results::Results;
use crate::build_time::BuildTimes;
use crate::erlang;
use crate::options::Options;
use crate::runtime::Runtime;

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    results: &'a Results,
    targets: &'a [Judgement],
}

pub fn run(options: &Options) -> Result<()> {
    let groups = plan::groups(options);
    ensure!(
        !groups.is_empty()
            || options.build_time
            || ((options.ledger || options.services) && cfg!(feature = "ledger"))
            || (options.http && cfg!(feature = "http")),
        "these options leave nothing to run; see --help for the workloads"
    );
    // Created first, so that a bad path does not cost a whole run.
    let create = |path: &Path| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let json = options.json.as_deref().map(create).transpose()?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times say little; use --release");
    }
    if groups
        .iter()
        .flatten()
        .any(|cell| cell.runtime == Runtime::Erlang)
    {
        erlang::compile()?;
    }

    let started = Instant::now();
    let progress = |step: &str| eprintln!("[{:3} s] {step}", started.elapsed().as_secs());
    let mut results = Results::new(options)?;
    for group in groups {
        progress(&group[0].workload.family().to_string());
        measure::group(&group, options, &mut results);
    }
    if options.http || options.runs_everything() && !options.quick {
        progress("http");
        #[cfg(feature = "http")]
        match crate::http::measure(options) {
            Ok(rates) => results.http = rates,
            Err(error) => results.failures.push(format!("http: {error:#}")),
        }
        #[cfg(not(feature = "http"))]
        println!("Skipping http: its cargo feature is off.\n");
    }
    if options.ledger || options.runs_everything() {
        progress("ledger");
        #[cfg(feature = "ledger")]
        for rates in crate::ledger::measure(options) {
            match rates {
                Ok(rates) => results.ledger.push(rates),
                Err(error) => results.failures.push(format!("{error:#}")),
            }
        }
        #[cfg(not(feature = "ledger"))]
        println!("Skipping the ledger: its cargo feature is off.\n");
    }
    if options.services || options.runs_everything() && !options.quick {
        progress("services");
        #[cfg(feature = "ledger")]
        match crate::ledger::services::measure(options) {
            Ok(figures) => results.services = figures,
            Err(error) => results.failures.push(format!("services: {error:#}")),
        }
        #[cfg(not(feature = "ledger"))]
        println!("Skipping services: the cargo feature `ledger` is off.\n");
    }
    if let Some(handlers) = options.handlers() {
        progress("build time");
        let times = if options.build_time {
            BuildTimes::with_check(handlers, options.runs())
        } else {
            BuildTimes::once(handlers)
        };
        match times {
            Ok(times) => results.build_times = Some(times),
            Err(error) => results.failures.push(format!("build time: {error:#}")),
        }
    }
    progress("done");

    let targets = &targets::judge(&results);
    tables::print(&results, targets);
    if let Some(mut file) = json {
        let results = &results;
        writeln!(
            file,
            "{}",
            serde_json::to_string_pretty(&Json { results, targets })?
        )?;
    }
    ensure!(
        results.failures.is_empty(),
        "some runs failed:\n{}",
        results.failures.join("\n")
    );
    Ok(())
}
