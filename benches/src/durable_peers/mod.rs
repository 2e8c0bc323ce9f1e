//! payments and flow over HTTP, beside Restate and DBOS. Their programs are in `peers/`.
//!
//! Restate asks the internet for new releases, so all of them run in a network namespace that has only loopback.

mod restate;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::http::Server;
use crate::ledger::over_http::{self, Request};
use crate::markdown::{figure, show};
use crate::postgres_fixture::Postgres;
use crate::statistics::median;

/// Many payments come last, since a server may go on with their credits for a while.
const CASES: [(Request, u32); 4] = [
    (Request::Flow, 64),
    (Request::Flow, 1),
    (Request::Payment, 1),
    (Request::Payment, 64),
];
/// Node compiles its hot code meanwhile.
const WARM_UP_SECONDS: u32 = 3;

#[derive(Args)]
pub struct DurablePeers {
    /// Runs of two seconds behind each median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,

    #[arg(long, hide = true)]
    in_namespace: bool,
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers")
}

fn build_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/peers")
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status();
    let status = status.with_context(|| format!("cannot run {command:?}; is it installed?"))?;
    ensure!(status.success(), "{command:?} has failed");
    Ok(())
}

impl DurablePeers {
    pub fn run(&self) -> Result<()> {
        if self.in_namespace {
            succeed(Command::new("ip").args(["link", "set", "lo", "up"]))?;
            return self.compare();
        }
        succeed(
            Command::new("npm")
                .args(["ci", "--ignore-scripts", "--engine-strict"])
                .current_dir(sources()),
        )?;
        succeed(
            Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
                .args(["build", "--release", "--locked", "--target-dir"])
                .arg(build_folder())
                .current_dir(sources().join("restate-rust")),
        )?;
        let inner = [
            "durable-peers",
            "--in-namespace",
            "--runs",
            &self.runs.to_string(),
        ];
        succeed(
            Command::new("unshare")
                .arg("--net")
                .arg(env::current_exe()?)
                .args(inner),
        )
        .context("making a network namespace needs root")
    }

    fn rates(&self, server: &Server) -> Result<Vec<f64>> {
        over_http::check(server)?;
        let rate = |&(request, connections): &(Request, u32)| {
            if connections > 1 {
                over_http::rate(server, request, connections, WARM_UP_SECONDS)?;
            }
            let runs = (0..self.runs).map(|_| over_http::rate(server, request, connections, 2));
            Ok(median(runs.collect::<Result<Vec<_>>>()?.into_iter()))
        };
        CASES.iter().map(rate).collect()
    }

    /// One server runs at a time.
    fn compare(&self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let on_restate = |name: &str, service: &mut Command| {
            let data = folder.path().join(name);
            fs::create_dir(&data)?;
            let (server, _service) = restate::start(&data, service)?;
            self.rates(&server)
                .with_context(|| format!("Restate, {name}"))
        };
        let file = folder.path().join("qb.db");
        let sqlite = self.rates(&over_http::start(&file.to_string_lossy())?)?;
        let typescript = on_restate(
            "TypeScript",
            Command::new("node").arg(sources().join("restate.js")),
        )?;
        let rust = on_restate(
            "Rust",
            &mut Command::new(build_folder().join("release/restate-peer")),
        )?;
        let database = Postgres::start_with(&["fsync = on"]).context("DBOS needs Postgres")?;
        let postgres = self.rates(&over_http::start(&database.new_url())?)?;
        let mut dbos = Command::new("node");
        dbos.arg(sources().join("dbos.js")).arg(database.new_url());
        let dbos = self.rates(&Server::start(&mut dbos)?).context("DBOS")?;

        let header = [
            "Over HTTP, a second",
            "Connections",
            "qb, SQLite",
            "qb, Postgres",
            "Restate, Rust",
            "Restate, TypeScript",
            "DBOS",
        ];
        let rows = CASES
            .iter()
            .enumerate()
            .map(|(case, (request, connections))| {
                let rates = [&sqlite, &postgres, &rust, &typescript, &dbos]
                    .map(|rates| figure(rates[case]));
                [
                    vec![request.to_string(), connections.to_string()],
                    rates.to_vec(),
                ]
                .concat()
            });
        show(&header, rows);
        let targets = [
            (
                "payments ÷ Restate's, TypeScript",
                20.0,
                sqlite[3] / typescript[3],
            ),
            (
                "flow ÷ Restate's, TypeScript",
                15.0,
                sqlite[0] / typescript[0],
            ),
            ("flow ÷ Restate's, Rust", 10.0, sqlite[0] / rust[0]),
        ];
        let rows = targets.into_iter().map(|(target, goal, ratio)| {
            let verdict = if ratio >= goal { "met" } else { "missed" };
            vec![
                target.to_owned(),
                format!("≥ {goal}"),
                figure(ratio),
                verdict.to_owned(),
            ]
        });
        show(
            &[
                "Target, on SQLite with 64 connections",
                "Goal",
                "Figure",
                "Verdict",
            ],
            rows,
        );
        Ok(())
    }
}
