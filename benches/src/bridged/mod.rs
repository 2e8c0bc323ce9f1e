//! An ask through the NATS bridge, beside a bare async-nats request that carries the same JSON, and beside an ask
//! to an entity on another host.

mod bare;
mod bridge;
mod cluster;
mod server;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use comfy_table::{Table, presets};
use serde::{Deserialize, Serialize};

const BARE_SUBJECT: &str = "double.bare";
const EXPORTED_SUBJECT: &str = "double.exported";

#[qb_runtime::event(wire = "double", reply = u64)]
#[derive(Serialize, Deserialize)]
struct Double(u64);

/// Asks for the double of each number from 1 to `requests`.
#[derive(Clone, Copy)]
struct Load {
    subject: &'static str,
    requests: u64,
    in_flight: u64,
}

#[derive(Args)]
pub struct BridgedAsk {
    /// Requests in one run
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u64).range(1..=100_000_000))]
    requests: u64,

    /// Runs behind each median
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u16).range(1..))]
    runs: u16,
}

impl BridgedAsk {
    pub fn run(&self) -> Result<()> {
        let server = server::Server::start()?;
        let _bare_responder = bare::respond(&server.url)?;
        let _exporter = bridge::export(&server.url)?;
        let bare_asker = bare::Asker::connect(&server.url)?;
        let importer = bridge::Asker::connect(&server.url)?;
        let (bare, imported) = (&|load| bare_asker.run(load), &|load| importer.run(load));
        let postgres = crate::postgres_fixture::Postgres::start();
        let cluster = postgres
            .as_ref()
            .map(|postgres| cluster::Pair::start(&server.url, &postgres.new_url()))
            .transpose()?;
        let in_cluster = cluster.as_ref().map(|cluster| |load| cluster.run(load));
        let mut cases: Vec<(_, &dyn Fn(Load) -> Result<u64>, _)> = vec![
            ("async-nats asks async-nats", bare, BARE_SUBJECT),
            ("an actor asks async-nats", imported, BARE_SUBJECT),
            ("async-nats asks an actor", bare, EXPORTED_SUBJECT),
            ("an actor asks an actor", imported, EXPORTED_SUBJECT),
        ];
        if let Some(asker) = &in_cluster {
            cases.push(("an actor asks an entity on another host", asker, ""));
        }

        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN).set_header([
            "In flight",
            "Case",
            "µs per ask",
            "Ratio",
        ]);
        for in_flight in [1, 256] {
            let mut times = vec![Vec::new(); cases.len()];
            for _ in 0..self.runs {
                for ((_, asker, subject), times) in cases.iter().zip(&mut times) {
                    times.push(time(
                        asker,
                        Load {
                            subject,
                            requests: self.requests,
                            in_flight,
                        },
                    )?);
                }
            }
            let medians = times.into_iter().map(|mut times| {
                times.sort();
                times[times.len() / 2].as_secs_f64() * 1e6 / self.requests as f64
            });
            let medians: Vec<_> = medians.collect();
            for ((case, ..), median) in cases.iter().zip(&medians) {
                let ratio = median / medians[0];
                table.add_row([
                    &in_flight.to_string(),
                    *case,
                    &format!("{median:.1}"),
                    &format!("{ratio:.2}"),
                ]);
            }
        }
        println!("{table}\nThe bridge's target is a ratio of at most 1.3.");
        Ok(())
    }
}

fn time(asker: impl Fn(Load) -> Result<u64>, load: Load) -> Result<Duration> {
    let start = Instant::now();
    let sum = asker(load)?;
    let elapsed = start.elapsed();
    ensure!(
        sum == load.requests * (load.requests + 1),
        "the answers have the wrong sum, {sum}"
    );
    Ok(elapsed)
}
