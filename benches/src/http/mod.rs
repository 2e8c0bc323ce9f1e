//! The `report_http` example under wrk, beside the same service written by hand on Tokio and axum.
//!
//! Each server is a process with the system allocator, and shares all the CPUs with wrk.

mod by_hand;
mod forecast;
mod server;
mod wrk;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};

pub use self::by_hand::Peer;
use self::server::Server;
use self::wrk::{Rate, Wrk};
use crate::allocator::Allocator;
use crate::markdown::{figure, show};
use crate::statistics::median;

const CONNECTIONS: [u32; 2] = [8, 256];
const SERIES: &str =
    r#"{"name": "sales", "values": [12, 15, 14, 18, 21, 19, 24, 27, 26, 31, 33, 38]}"#;

#[derive(Args)]
pub struct Http {
    /// Runs behind each median
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    runs: u16,

    /// The length of a run
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u16).range(1..))]
    seconds: u16,
}

impl Http {
    pub fn run(&self) -> Result<()> {
        let wrk = Wrk::new(SERIES)?;
        let (example, this) = (build_example()?, env::current_exe()?);
        let peer = |arguments: &[&str]| {
            Server::start(
                Allocator::System
                    .give_to(&mut Command::new(&this))
                    .args(arguments),
            )
        };
        let servers = [
            (
                "qb",
                Server::start(Command::new(example).arg("127.0.0.1:0"))?,
            ),
            ("Tokio actors", peer(&["http-peer"])?),
            ("Tokio, no actors", peer(&["http-peer", "--no-actors"])?),
        ];
        let expected = servers[0].1.report(SERIES)?;
        for (name, server) in &servers {
            let report = server.report(SERIES)?;
            ensure!(
                report == expected,
                "{name} answers {report}, but qb answers {expected}"
            );
            wrk.load(server.address, CONNECTIONS[1], 1).context(*name)?;
        }

        let mut rows = Vec::new();
        for connections in CONNECTIONS {
            let mut rates = servers.each_ref().map(|_| Vec::new());
            for round in 0..usize::from(self.runs) {
                for turn in 0..servers.len() {
                    let index = (round + turn) % servers.len();
                    let (name, server) = &servers[index];
                    rates[index].push(
                        wrk.load(server.address, connections, self.seconds)
                            .context(*name)?,
                    );
                }
            }
            for ((name, _), rates) in servers.iter().zip(rates) {
                let typical = |of: fn(&Rate) -> f64| figure(median(rates.iter().map(of)));
                rows.push(vec![
                    connections.to_string(),
                    (*name).to_owned(),
                    typical(|rate| rate.per_second),
                    typical(|rate| rate.p50_micros),
                    typical(|rate| rate.p99_micros),
                ]);
            }
        }
        show(
            &[
                "Connections",
                "Server",
                "Requests a second",
                "p50, µs",
                "p99, µs",
            ],
            rows.into_iter(),
        );
        Ok(())
    }
}

/// In the profile of this program, so it lands in the same folder.
fn build_example() -> Result<PathBuf> {
    let this = env::current_exe()?;
    let profile = this.parent().and_then(|folder| folder.file_name());
    let profile = profile.context("this program is not in cargo's target folder")?;
    let status = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--package", "qb", "--features", "ecosystem"])
        .args(["--example", "report_http", "--profile"])
        .arg(if profile == "debug" {
            "dev".as_ref()
        } else {
            profile
        })
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the example report_http does not build");
    Ok(this.with_file_name("examples").join("report_http"))
}
