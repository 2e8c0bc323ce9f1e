//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, value_parser};

use crate::allocator::Allocator;
use crate::runtime::Runtime;
use crate::single::SingleCell;
use crate::work::Workload;

/// The build of 2,000 handlers takes kameo as long as all the workloads together.
const HANDLERS_IN_FULL_RUN: u64 = 400;
const HANDLERS_ALONE: u64 = 2_000;

/// Measures qb beside other actor runtimes, and judges the result against qb's targets.
///
/// The exit code tells whether every run gave its right sum. A missed target does not change it.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// A rough look: a tenth of each size, fewer and shorter trials, and no HTTP or build time
    #[arg(long)]
    pub quick: bool,

    /// Also write the results to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,

    /// Run only these workloads. A guarded one brings its plain form along
    #[arg(
        long,
        value_name = "WORKLOADS",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub only: Vec<Workload>,

    /// Run only the ledger, on the disk of the temporary folder
    #[arg(long, conflicts_with_all = ["only", "runtimes", "cores", "growth", "build_time"])]
    pub ledger: bool,

    /// Run only request ids, collections, queries and workflows, on the same disk
    #[arg(long, conflicts_with_all = ["only", "runtimes", "cores", "growth", "build_time", "ledger", "http"])]
    pub services: bool,

    /// Run only the workloads over HTTP, under wrk. With --quick, `report_http` is not built
    #[arg(long, conflicts_with_all = ["only", "runtimes", "cores", "growth", "build_time", "ledger"])]
    pub http: bool,

    /// Run only these runtimes [default: all but qb-spin]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub runtimes: Vec<Runtime>,

    /// Run only with these allocators
    #[arg(
        long,
        value_delimiter = ',',
        ignore_case = true,
        default_value = "system,mimalloc"
    )]
    pub allocators: Vec<Allocator>,

    /// Run only on this many cores
    #[arg(long, value_name = "1|2", value_parser = value_parser!(u8).range(1..=2))]
    pub cores: Option<u8>,

    /// Run qb at ten times the size too, which --only, --runtimes and --scale otherwise leave out
    #[arg(long)]
    tenfold: bool,

    /// Trials behind each median [default: 5; 3 with --growth or --build-time; fewer with --quick]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    runs: Option<u16>,

    /// The timed length of a trial [default: 100; 20 with --quick]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    millis: Option<u32>,

    /// Multiply every size by this
    #[arg(long, value_name = "FACTOR", value_parser = factor)]
    scale: Option<f64>,

    /// Never shorten a run to fit its trial. Slow peers and oversubscribed cores then take minutes each
    #[arg(long)]
    pub uncut: bool,

    /// Time the debug build of this many handlers too, in qb and in kameo [default: 400 in a full run]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=100_000))]
    handlers: Option<u64>,

    /// Measure how qb's costs change with size, cores and bystanders, and from outside threads
    #[arg(long, group = "suite")]
    pub growth: bool,

    /// Only time the check and the build of 2,000 handlers, in qb and in kameo
    #[arg(long, group = "suite", conflicts_with_all = ["only", "runtimes", "cores"])]
    pub build_time: bool,

    /// Draw a chart from a file that --json wrote
    #[arg(long, num_args = 2, value_names = ["JSON", "SVG"], exclusive = true, action = clap::ArgAction::Set)]
    pub chart: Vec<PathBuf>,
}

/// Programs with options of their own.
#[derive(Subcommand)]
pub enum Command {
    #[cfg(feature = "ledger")]
    #[command(hide = true)]
    Parked(crate::ledger::parked::Program),
    #[cfg(feature = "ledger")]
    #[command(hide = true)]
    DurableService(crate::ledger::over_http::Service),
    /// Payments and workflows beside Restate and DBOS. It needs x86-64 Linux, root, Node.js 22, wrk and Postgres
    #[cfg(feature = "ledger")]
    DurablePeers(crate::durable_peers::DurablePeers),
    /// Runs one workload on one runtime in this process, for a profiler
    Cell(SingleCell),
    /// Measures an ask through the NATS bridge beside a bare async-nats request
    #[cfg(feature = "nats")]
    BridgedAsk(crate::bridged::BridgedAsk),
    /// An echo server beside one on Tokio
    #[cfg(feature = "sockets")]
    Echo(crate::sockets::Effort),
    /// An echo server over TLS beside one on tokio-rustls
    #[cfg(feature = "sockets")]
    TlsEcho(crate::sockets::Effort),
    /// The example broker's PUBLISH rate beside that of redis-server
    #[cfg(feature = "sockets")]
    Broker(crate::sockets::Effort),
    /// Serves HTTP for a parent process
    #[cfg(feature = "http")]
    #[command(hide = true)]
    HttpPeer(crate::http::Peer),
    /// Runs one trial for a parent process
    #[command(hide = true)]
    Trial { task: String },
}

impl Options {
    pub fn runs(&self) -> u16 {
        self.runs
            .unwrap_or(match (self.growth || self.build_time, self.quick) {
                (false, false) => 5,
                (true, false) => 3,
                (false, true) => 2,
                (true, true) => 1,
            })
    }

    pub fn scale(&self) -> f64 {
        self.scale.unwrap_or(if self.quick { 0.1 } else { 1.0 })
    }

    pub fn millis(&self) -> u32 {
        self.millis.unwrap_or(if self.quick { 20 } else { 100 })
    }

    pub fn runs_tenfold(&self) -> bool {
        self.tenfold || self.growth || !self.is_narrowed()
    }

    pub fn runs_everything(&self) -> bool {
        !(self.is_narrowed()
            || self.cores.is_some()
            || self.growth
            || self.build_time
            || self.ledger
            || self.services
            || self.http)
    }

    /// How many handlers to time the build of, if any.
    pub fn handlers(&self) -> Option<u64> {
        let is_full_run = self.runs_everything() && !self.quick;
        self.handlers.or(if self.build_time {
            Some((HANDLERS_ALONE as f64 * self.scale()).ceil() as u64)
        } else {
            is_full_run.then_some(HANDLERS_IN_FULL_RUN)
        })
    }

    /// Whether the user asked for particular cells or sizes, rather than for the whole suite.
    fn is_narrowed(&self) -> bool {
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
