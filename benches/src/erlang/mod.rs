//! Three workloads on Erlang, as a reference outside the targets. Each run starts a virtual machine.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::work::race::Outcome;
use crate::work::{Job, Workload, fib};

pub const WORKLOADS: [Workload; 3] = [Workload::PingPong, Workload::ThreadRing, Workload::Fib];
const SOURCE: &str = include_str!("savina.erl");
const DEFAULT_PROCESS_LIMIT: u64 = 262_144;

pub fn is_installed() -> bool {
    which::which("erl").is_ok() && which::which("erlc").is_ok()
}

/// Must come before [`run`], in this process or another.
pub fn compile() -> Result<()> {
    let folder = folder()?;
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("savina.erl"), SOURCE)?;
    output(Command::new("erlc").arg("savina.erl")).map(drop)
}

pub fn run(job: &Job) -> Result<Outcome> {
    let (size, warm_up_size, processes) = if job.workload == Workload::Fib {
        let n = fib::depth(job.units).into();
        (n, n, 2 * job.units)
    } else {
        (job.units, job.units / 8, 0)
    };
    let printed = output(
        Command::new("erl")
            .args(["-noshell", "+stbt", "db", "+S", &job.cores.to_string()])
            .args(["+P", &processes.max(DEFAULT_PROCESS_LIMIT).to_string()])
            .args(["-run", "savina", "main", &job.workload.to_string()])
            .args([warm_up_size.to_string(), size.to_string()]),
    )?;
    let numbers: Result<Vec<u64>, _> = printed.split_whitespace().map(str::parse).collect();
    let Ok(&[sum, nanoseconds, cpu_milliseconds]) = numbers.as_deref() else {
        bail!("erl printed {printed:?}");
    };
    Ok(Outcome {
        sum,
        elapsed: Duration::from_nanos(nanoseconds),
        cpu: Duration::from_millis(cpu_milliseconds),
        ..Outcome::default()
    })
}

/// Beside this program, so under cargo's target folder.
fn folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("qb-benches-erlang"))
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.current_dir(folder()?).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "{program} failed: {printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(printed)
}
