//! A shop behind axum, whose checkout is a workflow. Kill it at any moment: each order is shipped and charged once, or undone.
//!
//!     cargo run --release --features durable,ecosystem --example shop
//!     curl localhost:3000/stock/tea -H 'Idempotency-Key: 1' -d '{"count": 100, "cents": 450}'
//!     curl localhost:3000/customers/ada/orders -H 'Idempotency-Key: a' -d '{"card": "4242", "items": {"tea": 2}}'
//!     curl localhost:3000/customers/ada/orders -H 'Idempotency-Key: b' -d '{"card": "4242", "items": {"tea": 50}}'
//!     curl 'localhost:3000/orders?status=awaiting_approval'
//!     curl localhost:3000/orders/ada:b/status
//!     curl localhost:3000/orders/ada:b/approval -X POST
//!     curl localhost:3000/orders/ada:b/cancellation -X POST
//!     curl 'localhost:3000/customers/ada/history?from=0'
//!     curl localhost:3000/customers/ada -X DELETE
//!     curl localhost:3000/reports
//!
//! With `--postgres URL --nats URL` it is one host of a cluster. The provider of payments is a mock, which declines the card
//! `declined` and never answers for the card `stuck`. There is no authentication.

mod customer;
#[path = "../bank/http.rs"]
mod http;
#[path = "../report_http/metrics.rs"]
mod metrics;
mod mock;
mod office;
mod order;
mod provider;
mod routes;
#[path = "../report_http/server.rs"]
mod server;
mod shop;
mod stock;

use std::net::TcpListener;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use pico_args::Arguments;
use qb_runtime::nats::Bridge;
use qb_runtime::{BoxError, Cluster, Store};
use shop::{Home, Shop};

const USAGE: &str = "usage: shop [OPTIONS] [ADDRESS]    (default 127.0.0.1:3000)
  --sqlite PATH   the file that holds the shop, made if it is not there (shop.db)
  --postgres URL  the database that holds it, in place of a file
  --nats URL      with --postgres: be one host of a cluster
  --lease-ms N    with --nats: how long the keys of a host that dies go unserved (10000)
  --provider URL  the provider of payments: another shop's /provider (its own, which forgets at a restart)
  --console PATH  the socket for qb-top
  --before-fraud-check  be the release that had no such step, to try a deploy";

/// A request that has no answer by then is told so, and its work goes on.
const TIMEOUT: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    run(Arguments::from_env()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(mut arguments: Arguments) -> Result<(), BoxError> {
    order::CHECKS_FRAUD.store(
        !arguments.contains("--before-fraud-check"),
        Ordering::Relaxed,
    );
    let [sqlite, postgres, nats, provider] = ["--sqlite", "--postgres", "--nats", "--provider"]
        .map(|option| arguments.opt_value_from_str::<_, String>(option));
    let (sqlite, postgres, nats, provider) = (sqlite?, postgres?, nats?, provider?);
    #[cfg(unix)]
    let console: Option<String> = arguments.opt_value_from_str("--console")?;
    let lease = Duration::from_millis(
        arguments
            .opt_value_from_str("--lease-ms")?
            .unwrap_or(10_000),
    );
    let address = arguments
        .opt_free_from_str()?
        .unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    if address.starts_with('-') || !arguments.finish().is_empty() {
        return Err(format!("unexpected argument\n{USAGE}").into());
    }
    let store = match (sqlite, postgres, &nats) {
        (Some(_), Some(_), _) => return Err("give --sqlite or --postgres, not both".into()),
        (_, None, Some(_)) => return Err("--nats needs --postgres".into()),
        (_, Some(url), _) => Store::postgres(&url)?,
        (path, None, None) => Store::sqlite(path.as_deref().unwrap_or("shop.db"))?,
    };
    let listener = TcpListener::bind(&address)
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let own_provider = format!("http://{}/provider", listener.local_addr()?);
    let provider = Arc::new(mock::Client::new(provider.unwrap_or(own_provider))?);

    // An engine publishes to the recorder that is installed when it starts.
    let exporter = PrometheusBuilder::new().install_recorder()?;
    let builder = server::engine(TIMEOUT);
    #[cfg(unix)]
    let builder = console.iter().fold(builder, qb_runtime::Builder::console);
    let engine = builder.start()?;
    // It outlives the shutdown, which hands this host's keys over.
    let bridge = nats.map(|url| Bridge::connect(&engine, &url)).transpose()?;
    let home = match &bridge {
        Some(bridge) => Home::Cluster(Cluster::builder("shop").lease(lease).join(bridge, &store)?),
        None => Home::Store(store),
    };
    let routes =
        routes::router(Shop::start(&engine, &home, provider)?).nest("/provider", mock::router());
    server::run(
        engine,
        listener,
        routes.route("/metrics", get(metrics::show).with_state(exporter)),
    )
}
