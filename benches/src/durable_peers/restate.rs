//! A Restate server with one service deployed. Their ports are fixed, since the network namespace is our own.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::sources;
use crate::http::{Process, Server, post};

const INGRESS: u16 = 8080;
const ADMIN: u16 = 9070;
const DEPLOYMENT: &str = r#"{"uri": "http://127.0.0.1:9080"}"#;
const TIME_TO_START: Duration = Duration::from_secs(30);

pub fn start(data: &Path, service: &mut Command) -> Result<(Server, Process)> {
    let on_loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
    let service = Process::start(service.env("RESTATE_LOGGING", "ERROR"))?;
    let program = "node_modules/@restatedev/restate-server-linux-x64/bin/restate-server";
    // It syncs its log by default. More partitions than CPUs make it slower.
    let process = Process::start(
        Command::new(sources().join(program))
            .args([
                "--no-logo",
                "--log-filter=error",
                "--bind-ip=127.0.0.1",
                "--advertised-host=127.0.0.1",
            ])
            .args(["--default-num-partitions=2", "--base-dir"])
            .arg(data)
            .env("RESTATE_DISABLE_TELEMETRY", "true")
            .stdout(Stdio::null()),
    )?;
    until_ok(|| post(on_loopback(ADMIN), "/deployments", DEPLOYMENT))?;
    until_ok(|| post(on_loopback(INGRESS), "/Order/checkout", "0"))?;
    Ok((Server::at(on_loopback(INGRESS), process), service))
}

fn until_ok(request: impl Fn() -> Result<String>) -> Result<String> {
    let deadline = Instant::now() + TIME_TO_START;
    loop {
        match request() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(100)),
            outcome => return outcome,
        }
    }
}
