//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};

use crate::harness::Trial;
use crate::runtime::Runtime;
use crate::sockets::Effort;
use crate::work::Workload;

/// Measures qb beside other actor runtimes, and judges the result against qb's targets.
///
/// The exit code tells whether every run gave its right sum. A missed target does not change it.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// A rough look: a tenth of each size, and fewer runs
    #[arg(long)]
    pub quick: bool,

    /// Also write the results to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,

    /// Run only these workloads
    #[arg(
        long,
        value_name = "WORKLOADS",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub only: Vec<Workload>,

    /// Run only these runtimes [default: all but qb-spin]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub runtimes: Vec<Runtime>,

    /// Run only on this many cores
    #[arg(long, value_name = "1|2", value_parser = value_parser!(u8).range(1..=2))]
    pub cores: Option<u8>,

    /// Runs behind each median [default: 7; 3 with --growth or --build-time; fewer with --quick]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    runs: Option<u16>,

    /// Multiply every size by this
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    scale: Option<f64>,

    /// Never shorten the runs of slow peers or oversubscribed cores, which then take minutes each
    #[arg(long)]
    uncut: bool,

    /// Measure how qb's costs change with size, cores and bystanders, and from outside threads
    #[arg(long, group = "suite")]
    pub growth: bool,

    /// Time the build of 200 actors with 10 handlers each, in qb and in kameo
    #[arg(long, group = "suite", conflicts_with_all = ["only", "runtimes", "cores"])]
    pub build_time: bool,

    /// Draw a chart from a file that --json wrote
    #[arg(long, num_args = 2, value_names = ["JSON", "SVG"], exclusive = true, action = clap::ArgAction::Set)]
    pub chart: Vec<PathBuf>,
}

/// Programs with options of their own.
#[derive(Subcommand)]
pub enum Command {
    /// Measures an ask through the NATS bridge beside a bare async-nats request
    #[cfg(feature = "nats")]
    BridgedAsk(crate::bridged::BridgedAsk),

    /// An echo server beside one on Tokio
    Echo(Effort),
    /// The example broker's PUBLISH rate beside that of redis-server
    Broker(Effort),
    /// Runs one trial for a parent process, so that its memory is measured alone
    #[command(hide = true)]
    Isolated(Trial),
}

impl Options {
    pub fn runs(&self) -> u16 {
        self.runs
            .unwrap_or(match (self.growth || self.build_time, self.quick) {
                (false, false) => 7,
                (true, true) => 1,
                _ => 3,
            })
    }

    pub fn scale(&self) -> f64 {
        self.scale.unwrap_or(if self.quick { 0.1 } else { 1.0 })
    }

    /// How long a run of a slow cell should take at most.
    pub fn seconds_per_run(&self) -> f64 {
        if self.uncut {
            f64::INFINITY
        } else {
            self.scale().max(0.1)
        }
    }

    /// Whether the user asked for particular cells or sizes, rather than for the whole suite.
    pub fn is_narrowed(&self) -> bool {
        !self.only.is_empty() || !self.runtimes.is_empty() || self.scale.is_some()
    }
}

fn factor(text: &str) -> Result<f64, &'static str> {
    let factor = text
        .parse()
        .ok()
        .filter(|factor| (0.0001..=100.0).contains(factor));
    factor.ok_or("expected a number from 0.0001 to 100")
}
