//! qb measured beside other actor runtimes. Run with `--help` for the options.
//!
//! `work` says what each workload is, a module per runtime runs it, and `harness` measures and judges.

#[cfg(feature = "actix")]
mod actix;
mod allocator;
#[cfg(feature = "nats")]
mod bridged;
mod build_time;
mod chart;
mod cpu;
#[cfg(feature = "ledger")]
mod durable_peers;
mod erlang;
mod floor;
mod harness;
#[cfg(feature = "http")]
mod http;
mod http_rates;
#[cfg(feature = "kameo")]
mod kameo;
#[cfg(feature = "ledger")]
mod ledger;
mod ledger_rates;
mod markdown;
mod on_tokio;
mod options;
mod pinning;
#[cfg(any(feature = "ledger", feature = "nats"))]
#[path = "../../tests/postgres_fixture/mod.rs"]
mod postgres_fixture;
#[cfg(feature = "ledger")]
#[path = "../../tests/cluster/proxy.rs"]
#[allow(dead_code)]
mod proxy;
mod qb;
#[cfg(feature = "ractor")]
mod ractor;
mod runtime;
mod service_figures;
mod single;
#[cfg(feature = "sockets")]
mod sockets;
mod stakker;
mod statistics;
mod tokio;
mod trial;
mod work;

use anyhow::Result;
use clap::Parser;

use crate::options::{Command, Options};

fn main() -> Result<()> {
    let options = Options::parse();
    match (&options.command, &options.chart[..]) {
        (Some(Command::Cell(cell)), _) => cell.run(),
        #[cfg(feature = "nats")]
        (Some(Command::BridgedAsk(benchmark)), _) => benchmark.run(),
        #[cfg(feature = "sockets")]
        (Some(Command::Echo(effort)), _) => effort.echo(),
        #[cfg(feature = "sockets")]
        (Some(Command::TlsEcho(effort)), _) => effort.tls_echo(),
        #[cfg(feature = "sockets")]
        (Some(Command::Broker(effort)), _) => effort.broker(),
        #[cfg(feature = "http")]
        (Some(Command::HttpPeer(peer)), _) => peer.serve(),
        #[cfg(feature = "ledger")]
        (Some(Command::Parked(program)), _) => program.run(),
        #[cfg(feature = "ledger")]
        (Some(Command::DurableService(service)), _) => service.serve(),
        #[cfg(feature = "ledger")]
        (Some(Command::DurablePeers(benchmark)), _) => benchmark.run(),
        (Some(Command::Trial { task }), _) => trial::serve(task),
        (None, [json, svg]) => chart::draw(json, svg),
        (None, _) => harness::run(&options),
    }
}
