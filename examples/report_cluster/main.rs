//! The forecast service as separate processes, joined by NATS. Only the wiring differs from `report`.
//!
//! Start `nats-server`, then each role in a terminal of its own, as many times as you like:
//!
//!     cargo run --release --features ecosystem --example report_cluster -- calculator
//!     cargo run --release --features ecosystem --example report_cluster -- plotter
//!     cargo run --release --features ecosystem --example report_cluster -- generator
//!     cargo run --release --features ecosystem --example report_cluster -- ask sales 1 2 4

use std::process::ExitCode;
use std::time::Duration;

use pico_args::Arguments;
use qb::forecast::{
    Calculate, Calculator, GenerateReport, Plot, Plotter, Renderer, ReportGenerator, Series,
};
use qb_runtime::BoxError;
use qb_runtime::nats::Bridge;
use qb_runtime::prelude::*;

const USAGE: &str = "usage: report_cluster [--server URL] ROLE    (default nats://127.0.0.1:4222)
  calculator
  plotter [--panic-every N]
  generator [--timeout-ms N]
  ask NAME NUMBER...";

const CALCULATE: &str = "forecast.calculate";
const PLOT: &str = "forecast.plot";
const REPORT: &str = "forecast.report";

fn main() -> ExitCode {
    match run(Arguments::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(mut arguments: Arguments) -> Result<(), BoxError> {
    let server = arguments
        .opt_value_from_str("--server")?
        .unwrap_or_else(|| "nats://127.0.0.1:4222".to_owned());
    let panic_every = arguments.opt_value_from_str("--panic-every")?;
    let timeout = Duration::from_millis(
        arguments
            .opt_value_from_str("--timeout-ms")?
            .unwrap_or(2000),
    );
    let words = arguments.finish();
    let words: Vec<_> = words
        .iter()
        .map(|word| word.to_str())
        .collect::<Option<_>>()
        .ok_or(USAGE)?;

    let policy = Restart::on_failure().limit(10_000, Duration::from_secs(1));
    match words[..] {
        ["calculator"] => serve(&server, |engine, bridge| {
            Ok(bridge.export::<Calculate>(CALCULATE, engine.spawn(Calculator).recipient())?)
        }),
        ["plotter"] => serve(&server, |engine, bridge| {
            let plotter = engine.supervise(policy, move || Plotter::panicking_every(panic_every));
            Ok(bridge.export::<Plot>(PLOT, plotter.recipient())?)
        }),
        ["generator"] => serve(&server, |engine, bridge| {
            let generator = engine.spawn(ReportGenerator {
                calculator: bridge.import(CALCULATE),
                plotter: bridge.import(PLOT),
                renderer: engine.spawn(Renderer).recipient(),
                timeout,
            });
            Ok(bridge.export::<GenerateReport>(REPORT, generator.recipient())?)
        }),
        ["ask", name, ref numbers @ ..] => ask_for_report(&server, name, numbers),
        _ => Err(format!("expected a role\n{USAGE}").into()),
    }
}

/// Serves what `wire` exports, until Ctrl-C or SIGTERM. It then answers the requests that it already has.
fn serve(
    server: &str,
    wire: impl FnOnce(&Engine, &Bridge) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let engine = Engine::builder().cores(1).stop_on_signals().start()?;
    let bridge = Bridge::connect(&engine, server)?;
    wire(&engine, &bridge)?;
    println!("ready");
    Ok(engine.join().into_result()?)
}

fn ask_for_report(server: &str, name: &str, numbers: &[&str]) -> Result<(), BoxError> {
    let values = numbers.iter().map(|word| {
        word.parse()
            .map_err(|_| format!("{word:?} is not a number"))
    });
    let series = Series::new(name, values.collect::<Result<_, _>>()?)?;
    let engine = Engine::builder().cores(1).start()?;
    let bridge = Bridge::connect(&engine, server)?;
    println!(
        "{}",
        bridge.import(REPORT).ask(GenerateReport(series)).wait()?
    );
    Ok(())
}
