//! Servers on qb beside their peers. Each server has the first CPU, and the same clients load it from the second.

mod echo;
mod load;
mod publish;
mod tls;

#[path = "../../../examples/message_broker/broker/mod.rs"]
mod broker;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use comfy_table::{Table, presets};

use load::Load;

const LOOPBACK: &str = "127.0.0.1:0";

#[derive(Args)]
pub struct Effort {
    /// Runs behind each median
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u16).range(1..))]
    runs: u16,

    /// The length of a run
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u64).range(1..))]
    millis: u64,
}

impl Effort {
    /// Puts each load on both servers in turn, and prints the median rates.
    fn compare(
        &self,
        unit: &str,
        peer: &str,
        servers: [SocketAddr; 2],
        loads: &[(String, Load)],
    ) -> Result<()> {
        let mut table = Table::new();
        table.load_preset(presets::ASCII_MARKDOWN);
        table.set_header([unit, "qb", peer, "ratio", "at least 1.0"]);
        for (name, load) in loads {
            let mut rates = [Vec::new(), Vec::new()];
            for run in 0..usize::from(self.runs) {
                for server in [run % 2, 1 - run % 2] {
                    rates[server]
                        .push(load.rate(servers[server], Duration::from_millis(self.millis))?);
                }
            }
            let [ours, theirs] = rates.map(|mut rates| {
                rates.sort_by(f64::total_cmp);
                rates[rates.len() / 2]
            });
            table.add_row([
                name.as_str(),
                &format!("{ours:.0}"),
                &format!("{theirs:.0}"),
                &format!("{:.2}", ours / theirs),
                if ours >= theirs { "met" } else { "missed" },
            ]);
        }
        println!("{table}");
        Ok(())
    }
}
