//! What the workloads over HTTP found. It is apart from `http`, so that a build without that feature reads the same JSON.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::markdown::{figure, show};

#[derive(Clone, Copy, PartialEq, Display, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Service {
    /// An ask to one of 1,000 entities
    Keyed,
    /// A gather of three actors
    Gather,
    /// The example `report_http`
    Report,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rate {
    pub per_second: f64,
    pub p99_micros: f64,
    /// The server's, for each request.
    pub cpu_micros: f64,
}

#[derive(Serialize, Deserialize)]
pub struct HttpRates {
    pub service: Service,
    /// With one, wrk has the other. With two, it shares both.
    pub cpus: usize,
    pub connections: u32,
    pub qb: Rate,
    pub tokio_actors: Rate,
    pub no_actors: Rate,
}

pub fn print(all: &[HttpRates]) {
    let header = [
        "HTTP, requests a second (CPU µs; p99 µs)",
        "CPUs",
        "Connections",
        "qb",
        "Tokio actors",
        "axum alone",
        "qb ÷ Tokio actors",
    ];
    let rows = all.iter().map(|rates| {
        let cell = |rate: Rate| {
            format!(
                "{} ({}; {})",
                figure(rate.per_second),
                figure(rate.cpu_micros),
                figure(rate.p99_micros)
            )
        };
        vec![
            rates.service.to_string(),
            rates.cpus.to_string(),
            rates.connections.to_string(),
            cell(rates.qb),
            cell(rates.tokio_actors),
            cell(rates.no_actors),
            figure(rates.qb.per_second / rates.tokio_actors.per_second),
        ]
    });
    show(&header, rows);
}
