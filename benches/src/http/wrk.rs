//! The load, from one thread of wrk.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// Prints the figures on the last line, since wrk's own report rounds them.
const REPORT: &str = r#"
function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99))
end
"#;

pub struct Rate {
    pub per_second: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
}

pub struct Wrk {
    program: PathBuf,
    script: PathBuf,
}

impl Wrk {
    pub fn new(body: &str) -> Result<Self> {
        let program = which::which("wrk").context("cannot find wrk; is it installed?")?;
        let script = env::current_exe()?.with_file_name("qb-benches-wrk.lua");
        fs::write(
            &script,
            format!("wrk.method = 'POST'\nwrk.body = [[{body}]]\n{REPORT}"),
        )?;
        Ok(Self { program, script })
    }

    /// Fails if any request does.
    pub fn load(&self, server: SocketAddr, connections: u32, seconds: u16) -> Result<Rate> {
        let output = Command::new(&self.program)
            .args(["--threads=1", &format!("--connections={connections}")])
            .args([&format!("--duration={seconds}s"), "--script"])
            .arg(&self.script)
            .arg(format!("http://{server}/reports"))
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let last_line = printed.lines().last().unwrap_or_default();
        let numbers: Result<Vec<f64>, _> = last_line.split_whitespace().map(str::parse).collect();
        let Ok(&[requests, micros, failed, p50_micros, p99_micros]) = numbers.as_deref() else {
            bail!(
                "wrk printed {printed}{}",
                String::from_utf8_lossy(&output.stderr)
            );
        };
        ensure!(
            requests > 0.0 && failed == 0.0,
            "requests failed:\n{printed}"
        );
        Ok(Rate {
            per_second: requests / micros * 1e6,
            p50_micros,
            p99_micros,
        })
    }
}
