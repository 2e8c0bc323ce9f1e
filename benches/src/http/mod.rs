//! Services behind axum under wrk: on qb's cores, on actors written by hand on Tokio, and with no actors.
//!
//! Each server is a process with the system allocator.

mod by_hand;
mod forecast;
mod on_qb;
mod peer;
mod server;
mod wrk;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use self::peer::Peer;
pub use self::server::Server;
#[cfg(feature = "ledger")]
pub use self::server::{Process, post};
pub use self::wrk::Wrk;
use crate::allocator::Allocator;
use crate::http_rates::{HttpRates, Rate, Service};
use crate::options::Options;
use crate::statistics::median;

const KEYS: usize = 1_000;
const CONNECTIONS: [u32; 2] = [8, 256];
const MOST_ROUNDS: u16 = 3;
const KINDS: [&str; 3] = ["qb", "tokio-actors", "no-actors"];
const SERIES: &str =
    r#"{"name": "sales", "values": [12, 15, 14, 18, 21, 19, 24, 27, 26, 31, 33, 38]}"#;

/// Each with its path and its body. wrk posts them in turn.
fn requests(service: Service) -> Vec<(String, &'static str)> {
    match service {
        // 7 and 1,000 have no common divisor, so all keys come, and none next to its neighbour.
        Service::Keyed => (0..KEYS)
            .map(|key| (format!("/carts/{}", key * 7 % KEYS), ""))
            .collect(),
        Service::Gather => vec![("/quotes/41".to_owned(), "")],
        Service::Report => vec![("/reports".to_owned(), SERIES)],
    }
}

/// A command that runs on one CPU, or on the first two.
fn on_cpus(program: impl AsRef<std::ffi::OsStr>, only: Option<usize>) -> Result<Command> {
    let all = core_affinity::get_core_ids()
        .filter(|all| all.len() >= 2)
        .context("it needs two CPUs")?;
    let list = only.map_or(format!("{},{}", all[0].id, all[1].id), |cpu| {
        all[cpu].id.to_string()
    });
    let mut command = Command::new("taskset");
    Allocator::System
        .give_to(&mut command)
        .args(["--cpu-list", &list])
        .arg(program);
    Ok(command)
}

pub fn measure(options: &Options) -> Result<Vec<HttpRates>> {
    let mut places = vec![
        (Service::Keyed, 1),
        (Service::Keyed, 2),
        (Service::Gather, 1),
        (Service::Gather, 2),
    ];
    places.extend((!options.quick).then_some((Service::Report, 2)));
    let mut all = Vec::new();
    for (service, cpus) in places {
        let rates = compare(service, cpus, options.runs().min(MOST_ROUNDS));
        all.extend(rates.with_context(|| service.to_string())?);
    }
    Ok(all)
}

fn start(service: Service, kind: &str, cpu: Option<usize>) -> Result<Server> {
    match (service, kind) {
        (Service::Report, "qb") => {
            Server::start(on_cpus(build_example()?, cpu)?.arg("127.0.0.1:0"))
        }
        _ => Server::start(on_cpus(env::current_exe()?, cpu)?.args([
            "http-peer",
            &service.to_string(),
            kind,
        ])),
    }
}

fn compare(service: Service, cpus: usize, rounds: u16) -> Result<Vec<HttpRates>> {
    let (requests, own_cpu) = (requests(service), |cpu| (cpus == 1).then_some(cpu));
    let wrk = Wrk::new(&requests, own_cpu(1))?;
    let servers: Vec<_> = KINDS
        .iter()
        .map(|kind| start(service, kind, own_cpu(0)))
        .collect::<Result<_>>()?;
    let (path, body) = &requests[0];
    let answers: Vec<_> = servers
        .iter()
        .map(|server| server.post(path, body))
        .collect::<Result<_>>()?;
    ensure!(
        answers.iter().all(|answer| *answer == answers[0]),
        "the servers disagree: {answers:?}"
    );
    let with = |connections| {
        let mut rates = KINDS.map(|_| Vec::new());
        // Each round begins with another server.
        for index in (0..usize::from(rounds))
            .flat_map(|round| round..round + KINDS.len())
            .map(|turn| turn % KINDS.len())
        {
            rates[index].push(
                wrk.load(&servers[index], connections, 1)
                    .context(KINDS[index])?,
            );
        }
        let [qb, tokio_actors, no_actors] = rates.map(|rates| {
            let typical = |of: fn(&Rate) -> f64| median(rates.iter().map(of));
            Rate {
                per_second: typical(|rate| rate.per_second),
                p99_micros: typical(|rate| rate.p99_micros),
                cpu_micros: typical(|rate| rate.cpu_micros),
            }
        });
        Ok(HttpRates {
            service,
            cpus,
            connections,
            qb,
            tokio_actors,
            no_actors,
        })
    };
    CONNECTIONS.into_iter().map(with).collect()
}

/// In the profile of this program, so it lands in the same folder.
fn build_example() -> Result<PathBuf> {
    let this = env::current_exe()?;
    let profile = this.parent().and_then(|folder| folder.file_name());
    let profile = profile.context("this program is not in cargo's target folder")?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Some build scripts watch the variables that `cargo run` has set, and everything would be built again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let status = cargo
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
