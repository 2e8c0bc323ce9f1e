//! Accounts behind axum. Kill it at any moment: no payment that it has answered is lost, and none is made twice.
//!
//!     cargo run --release --features durable,ecosystem --example bank
//!     curl localhost:3000/accounts/ada/deposits -H 'Idempotency-Key: 1' -d '{"amount": 100}'
//!     curl localhost:3000/accounts/ada/payments -H 'Idempotency-Key: 2' -d '{"to": "bob", "amount": 30}'
//!     curl localhost:3000/accounts/ada/standing-order -X PUT -H 'Idempotency-Key: 3' -d '{"to": "bob", "amount": 1, "every_ms": 5000}'
//!     curl localhost:3000/accounts/bob/balance
//!     curl localhost:3000/accounts/ada/standing-order -X DELETE -H 'Idempotency-Key: 4'
//!     curl localhost:3000/accounts/bob
//!     curl 'localhost:3000/accounts/bob/lines?from=0'
//!     curl localhost:3000/metrics
//!
//! With `--postgres URL --nats URL` it is one host of a cluster, and any host answers for any account.
//!
//! A client that gets no answer, or a status from 500 up, sends its order again with the same `Idempotency-Key`. For 24
//! hours an account gives each key its first answer. `/balance` sends server-sent events. There is no authentication.

mod account;
mod http;
#[path = "../report_http/metrics.rs"]
mod metrics;
mod requests;
mod routes;
#[path = "../report_http/server.rs"]
mod server;

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use account::Account;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use pico_args::Arguments;
use qb_runtime::nats::Bridge;
use qb_runtime::{BoxError, Cluster, Store};

const USAGE: &str = "usage: bank [OPTIONS] [ADDRESS]    (default 127.0.0.1:3000)
  --sqlite PATH   the file that holds the accounts, made if it is not there (bank.db)
  --postgres URL  the database that holds them, in place of a file
  --nats URL      with --postgres: be one host of a cluster
  --lease-ms N    with --nats: how long the accounts of a host that dies go unserved (10000)
  --capacity N    requests that may wait for one account before the answer is 503 (1024)
  --timeout-ms N  how long a request may take before the answer is 504 (5000)";

struct Settings {
    address: String,
    sqlite: PathBuf,
    postgres: Option<String>,
    nats: Option<String>,
    lease: Duration,
    capacity: usize,
    timeout: Duration,
}

fn main() -> ExitCode {
    let outcome = match parse(Arguments::from_env()) {
        Ok(settings) => run(&settings),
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

fn parse(mut arguments: Arguments) -> Result<Settings, BoxError> {
    let sqlite: Option<PathBuf> = arguments.opt_value_from_str("--sqlite")?;
    let postgres = arguments.opt_value_from_str("--postgres")?;
    let nats = arguments.opt_value_from_str("--nats")?;
    let lease = arguments.opt_value_from_str("--lease-ms")?;
    match (&sqlite, &postgres, &nats, lease) {
        (Some(_), Some(_), ..) => return Err("give --sqlite or --postgres, not both".into()),
        (_, None, Some(_), _) => return Err("--nats needs --postgres".into()),
        (_, _, None, Some(_)) => return Err("--lease-ms needs --nats".into()),
        _ => {}
    }
    let capacity = arguments.opt_value_from_str("--capacity")?;
    let timeout = arguments.opt_value_from_str("--timeout-ms")?;
    let address = arguments.opt_free_from_str()?;
    let settings = Settings {
        address: address.unwrap_or_else(|| "127.0.0.1:3000".to_owned()),
        sqlite: sqlite.unwrap_or_else(|| "bank.db".into()),
        postgres,
        nats,
        lease: Duration::from_millis(lease.unwrap_or(10_000)),
        capacity: capacity.map_or(1024, std::num::NonZeroUsize::get),
        timeout: Duration::from_millis(timeout.unwrap_or(5000)),
    };
    if settings.address.starts_with('-') || !arguments.finish().is_empty() {
        return Err("unexpected argument".into());
    }
    Ok(settings)
}

fn run(settings: &Settings) -> Result<(), BoxError> {
    let listener = TcpListener::bind(&settings.address)
        .map_err(|error| format!("cannot listen on {}: {error}", settings.address))?;
    let store = match &settings.postgres {
        Some(url) => Store::postgres(url)?,
        None => Store::sqlite(&settings.sqlite)?,
    };
    // An engine publishes to the recorder that is installed when it starts.
    let exporter = PrometheusBuilder::new().install_recorder()?;
    let engine = server::engine(settings.timeout).start()?;
    // It outlives the shutdown, which hands this host's accounts over.
    let bridge = settings
        .nats
        .as_ref()
        .map(|url| Bridge::connect(&engine, url))
        .transpose()?;
    let accounts = engine.entities("accounts");
    let accounts = match &bridge {
        Some(bridge) => accounts.cluster(
            &Cluster::builder("bank")
                .lease(settings.lease)
                .join(bridge, &store)?,
        ),
        None => accounts.store(&store),
    };
    let accounts = accounts.capacity(settings.capacity).start(Account::new)?;
    let routes = routes::router(accounts, settings.timeout)
        .route("/metrics", get(metrics::show).with_state(exporter));
    server::run(engine, listener, routes)
}
