//! qb measured beside other actor runtimes. Run with `--help` for the options.
//!
//! `work` says what each workload is, a module per runtime runs it, and `harness` measures and judges.

mod actix;
mod allocations;
#[cfg(feature = "nats")]
mod bridged;
mod build_time;
mod chart;
mod floor;
mod harness;
mod kameo;
mod on_tokio;
mod options;
mod pinning;
mod qb;
mod ractor;
mod runtime;
mod sockets;
mod stakker;
mod work;

use anyhow::Result;
use clap::Parser;

use crate::options::{Command, Options};

fn main() -> Result<()> {
    let options = Options::parse();
    match (&options.command, &options.chart[..]) {
        #[cfg(feature = "nats")]
        (Some(Command::BridgedAsk(benchmark)), _) => benchmark.run(),
        (Some(Command::Echo(effort)), _) => effort.echo(),
        (Some(Command::Broker(effort)), _) => effort.broker(),
        (Some(Command::Isolated(trial)), _) => trial.serve(),
        (None, [json, svg]) => chart::draw(json, svg),
        (None, _) if options.build_time => build_time::run(&options),
        (None, _) => harness::run(&options),
    }
}
