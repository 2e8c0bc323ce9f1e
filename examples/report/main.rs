//! A forecast service: each report needs answers from actors on two cores.
//!
//!     cargo run --release --example report [-- [--fail-plotter] [FILE]]

mod forecast;
mod input;
mod totals;

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use forecast::{Calculator, GenerateReport, Plotter, Renderer, ReportGenerator};
use qb_runtime::BoxError;
use qb_runtime::prelude::*;

const USAGE: &str = "usage: report [--fail-plotter] [FILE]
FILE has one series per line: a name, then numbers, split by commas or blanks.
A first row with no number in it is a header. It is skipped, as are a title above it and a total row.";

/// How many reports are under way at once.
const BATCH: usize = 64;

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode, BoxError> {
    let (mut file, mut panic_every) = (None, None);
    for argument in env::args_os().skip(1) {
        match &*argument.to_string_lossy() {
            "--fail-plotter" => panic_every = NonZeroU64::new(1),
            "--help" | "-h" => {
                println!("{USAGE}");
                return Ok(ExitCode::SUCCESS);
            }
            other if other.starts_with('-') || file.is_some() => {
                return Err(format!("unexpected argument {other:?}\n{USAGE}").into());
            }
            _ => file = Some(PathBuf::from(argument)),
        }
    }
    let bytes = match file {
        Some(path) => {
            fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?
        }
        None => include_bytes!("samples.txt").to_vec(),
    };

    let engine = Engine::builder().cores(2).start()?;
    let generator = ReportGenerator {
        calculator: engine.spawn_on(0, || Calculator).recipient(),
        plotter: engine
            .spawn_on(1, move || Plotter::panicking_every(panic_every))
            .recipient(),
        renderer: engine.spawn_on(0, || Renderer).recipient(),
        timeout: Duration::from_secs(10),
    };
    let generator = engine.spawn_on(0, || generator);

    let errors = print_reports(generator, &String::from_utf8_lossy(&bytes))?;
    engine.shutdown().into_result()?;
    Ok(if errors == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Prints a report or an error for each line, in order, and counts the errors.
fn print_reports(generator: Addr<ReportGenerator>, text: &str) -> Result<usize, BoxError> {
    let mut lines = input::read(text).peekable();
    lines.peek().ok_or("the file has no series")?;
    let mut errors = 0;
    while lines.peek().is_some() {
        let batch = lines.by_ref().take(BATCH).map(|(number, series)| {
            // `settled` keeps one failed report from failing the batch.
            let report = match series {
                Ok(series) => generator
                    .ask(GenerateReport(series))
                    .settled()
                    .map(|report| report.map_err(|error| error.to_string()))
                    .boxed(),
                Err(mistake) => ask::ready(Err(mistake)).boxed(),
            };
            report.map(move |report| (number, report))
        });
        for (number, report) in ask::all(batch).wait()? {
            match report {
                Ok(report) => writeln!(io::stdout(), "{report}\n")?,
                Err(error) => {
                    eprintln!("line {number}: {error}");
                    errors += 1;
                }
            }
        }
    }
    Ok(errors)
}
