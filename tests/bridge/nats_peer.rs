//! The other processes of a test. Each is this test binary, started again with its role in an environment variable.

use std::io::{self, Write};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use async_nats::rustls::ClientConfig;
use async_nats::rustls::crypto::CryptoProvider;
use qb_runtime::nats::{Bridge, ConnectOptions};
use qb_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::Level;

use crate::nats_fixture::{Collector, Job, Numbered};
use crate::support::{PATIENCE, Process};

const VARIABLE: &str = "QB_TEST_PEER";

#[derive(Serialize, Deserialize)]
pub enum Role {
    /// Answers each `job` with its number, a little later, until SIGTERM.
    Worker,
    /// Exports `events` to an actor that is paused until [`Peer::resume`], and `job`.
    Sink { capacity: Option<usize> },
    /// Sends so many events of this size to `events`, by `send_blocking`.
    Source { count: u64, bytes: usize },
    /// Connects with the most detailed log, and ends.
    Connect { root_certificate: Option<String> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub sent: u64,
    pub received: u64,
    pub dropped: u64,
    /// Events that the actor has handled, and those of them that had a lower number than the one before.
    pub handled: u64,
    pub out_of_order: u64,
    /// The most memory that the process has had, on Linux.
    pub peak_mib: Option<u64>,
}

pub struct Peer(pub Process);

impl Peer {
    pub fn start(url: &str, role: Role) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([
            "--exact",
            "nats_peer::play_a_role",
            "--ignored",
            "--nocapture",
        ]);
        command.env(VARIABLE, serde_json::to_string(&(url, role)).unwrap());
        let mut process = Process::start(&mut command);
        process.stdout.after("connected");
        Self(process)
    }

    pub fn resume(&mut self) {
        writeln!(self.0.stdin(), "resume").unwrap();
    }

    pub fn report(&mut self) -> Report {
        writeln!(self.0.stdin(), "report").unwrap();
        serde_json::from_str(&self.0.stdout.after("report: ")).unwrap()
    }
}

#[actor]
struct Worker;

#[actor]
impl Worker {
    #[on]
    fn work(&self, Job(number): Job) -> impl Ask<Reply = u32> {
        ask::sleep(Duration::from_millis(2)).map(move |()| number)
    }
}

#[test]
#[ignore = "it is the main function of other tests' processes"]
fn play_a_role() {
    let Ok(text) = env::var(VARIABLE) else { return };
    let (url, role): (String, Role) = serde_json::from_str(&text).unwrap();
    let level = if matches!(role, Role::Connect { .. }) {
        Level::TRACE
    } else {
        Level::WARN
    };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(io::stderr)
        .init();
    let engine = Engine::builder()
        .cores(1)
        .stop_on_signals()
        .shutdown_timeout(PATIENCE)
        .start()
        .unwrap();
    let mut options = ConnectOptions::new().request_timeout(Some(PATIENCE));
    if let Role::Connect {
        root_certificate: Some(path),
    } = &role
    {
        options = options.add_root_certificates(path.into());
    }
    let bridge = Bridge::connect_with(&engine, &url, options).unwrap();

    let (mut gate, counts) = (None, Arc::<[AtomicU64; 2]>::default());
    match role {
        Role::Worker => {
            bridge
                .export::<Job>("job", engine.spawn(Worker).recipient())
                .unwrap();
            println!("connected");
            let report = engine.join();
            return assert!(report.is_complete() && !report.has_error(), "{report}");
        }
        Role::Sink { capacity } => {
            let (collector, collected) = Collector::paused();
            let slot = engine.reserve::<Collector>();
            let slot = match capacity {
                Some(capacity) => slot.capacity(capacity),
                None => slot,
            };
            bridge
                .export::<Numbered>("events", slot.spawn(|| collector).recipient())
                .unwrap();
            bridge
                .export::<Job>("job", engine.spawn(Worker).recipient())
                .unwrap();
            gate = collected.gate;
            let (counts, mut next) = (Arc::clone(&counts), 0);
            thread::spawn(move || {
                for number in collected.numbers {
                    counts[1].fetch_add((number < next).into(), Relaxed);
                    counts[0].fetch_add(1, Relaxed);
                    next = number + 1;
                }
            });
        }
        Role::Source { count, bytes } => {
            let events = bridge.import("events");
            thread::spawn(move || {
                (0..count).try_for_each(|number| events.send_blocking(Numbered::new(number, bytes)))
            });
        }
        Role::Connect { root_certificate } => {
            bridge
                .export::<Job>("job", engine.spawn(Worker).recipient())
                .unwrap();
            assert_eq!(bridge.import("job").ask(Job(7)).wait().unwrap(), 7);
            match root_certificate {
                // This is what panics in a program with two providers and no choice between them.
                #[allow(deprecated)]
                Some(_) => drop(ClientConfig::builder()),
                None => assert!(
                    CryptoProvider::get_default().is_none(),
                    "the program can no longer choose"
                ),
            }
        }
    }
    println!("connected");
    for line in io::stdin().lines() {
        if line.unwrap() == "resume" {
            drop(gate.take());
            continue;
        }
        let (stats, [handled, out_of_order]) = (
            bridge.stats(),
            counts.each_ref().map(|count| count.load(Relaxed)),
        );
        let report = Report {
            sent: stats.sent(),
            received: stats.received(),
            dropped: stats.dropped(),
            handled,
            out_of_order,
            peak_mib: peak_mib(),
        };
        println!("report: {}", serde_json::to_string(&report).unwrap());
    }
}

fn peak_mib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kib: u64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(kib.div_ceil(1024))
}
