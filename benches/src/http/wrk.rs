//! The load, from one thread of wrk.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::on_cpus;
use super::server::Server;
use crate::http_rates::Rate;

/// Prints the figures on the last line, since wrk's own report rounds them.
const REPORT: &str = r#"
function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests, summary.duration, failed, latency:percentile(99))
end
"#;

/// The requests are formatted once, and sent in turn.
const IN_TURN: &str = r#"
local requests, last = {}, 0
function init()
    for index, post in ipairs(posts) do requests[index] = wrk.format("POST", post[1], nil, post[2]) end
end
function request()
    last = last % #requests + 1
    return requests[last]
end
"#;

pub struct Wrk {
    program: PathBuf,
    script: NamedTempFile,
    cpu: Option<usize>,
}

impl Wrk {
    pub fn new(requests: &[(String, &str)], cpu: Option<usize>) -> Result<Self> {
        let posts = String::from_iter(
            requests
                .iter()
                .map(|(path, body)| format!("{{ '{path}', [=[{body}]=] }},")),
        );
        Self::with_script(&format!("local posts = {{ {posts} }}{IN_TURN}"), cpu)
    }

    /// `requests` is Lua that defines wrk's `request`.
    pub fn with_script(requests: &str, cpu: Option<usize>) -> Result<Self> {
        let program = which::which("wrk").context("cannot find wrk; is it installed?")?;
        let script = NamedTempFile::new()?;
        fs::write(&script, format!("{requests}{REPORT}"))?;
        Ok(Self {
            program,
            script,
            cpu,
        })
    }

    /// Fails if any request does.
    pub fn load(&self, server: &Server, connections: u32, seconds: u32) -> Result<Rate> {
        let cpu_before = server.cpu_time()?;
        let output = on_cpus(&self.program, self.cpu)?
            .args(["--threads=1", &format!("--connections={connections}")])
            .args([
                &format!("--duration={seconds}s"),
                "--timeout=30s",
                "--script",
            ])
            .arg(self.script.path())
            .arg(format!("http://{}/", server.address))
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let last_line = printed.lines().last().unwrap_or_default();
        let numbers: Result<Vec<f64>, _> = last_line.split_whitespace().map(str::parse).collect();
        let Ok(&[requests, micros, failed, p99_micros]) = numbers.as_deref() else {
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
            cpu_micros: (server.cpu_time()? - cpu_before) / requests / 1e3,
            p99_micros,
        })
    }
}
