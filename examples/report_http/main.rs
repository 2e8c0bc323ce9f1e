//! The forecast service behind axum.
//!
//!     cargo run --release --features ecosystem --example report_http
//!     curl localhost:3000/reports -d '{"name": "sales", "values": [1, 2, 4]}'
//!     curl localhost:3000/metrics

mod front;
mod metrics;
mod reports;
mod server;
mod service;

use std::net::TcpListener;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::routing::{get, post};
use metrics_exporter_prometheus::PrometheusBuilder;
use pico_args::Arguments;
use qb_runtime::BoxError;
use service::Settings;

const USAGE: &str = "usage: report_http [OPTIONS] [ADDRESS]    (default 127.0.0.1:3000)
  --capacity N       requests that may wait for one actor before the answer is 503 (4096)
  --timeout-ms N     how long a report may take before the answer is 504 (2000)
  --plot-delay-ms N  make each plot take this long
  --panic-every N    make the plotter panic on every Nth plot";

fn main() -> ExitCode {
    let outcome = match parse(Arguments::from_env()) {
        Ok((address, settings)) => run(&address, settings),
        Err(error) => Err(format!("{error}\n{USAGE}").into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn parse(mut arguments: Arguments) -> Result<(String, Settings), BoxError> {
    let settings = Settings {
        capacity: arguments.opt_value_from_str("--capacity")?.unwrap_or(4096),
        timeout: Duration::from_millis(
            arguments
                .opt_value_from_str("--timeout-ms")?
                .unwrap_or(2000),
        ),
        plot_delay: arguments
            .opt_value_from_str("--plot-delay-ms")?
            .map(Duration::from_millis),
        panic_every: arguments.opt_value_from_str("--panic-every")?,
    };
    let address = arguments
        .opt_free_from_str()?
        .unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    if address.starts_with('-') || !arguments.finish().is_empty() {
        return Err("unexpected argument".into());
    }
    Ok((address, settings))
}

fn run(address: &str, settings: Settings) -> Result<(), BoxError> {
    let listener = TcpListener::bind(address)
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    // An engine publishes to the recorder that is installed when it starts.
    let exporter = PrometheusBuilder::new().install_recorder()?;
    let engine = server::engine(settings.timeout).start()?;
    let routes = Router::new()
        .route(
            "/reports",
            post(reports::create).with_state(service::start(&engine, settings)),
        )
        .route("/metrics", get(metrics::show).with_state(exporter));
    server::run(engine, listener, routes)
}
