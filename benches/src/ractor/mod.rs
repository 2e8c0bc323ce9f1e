//! The workloads on ractor. Each one sets its actors going; they live as long as the runtime.

mod bank;
mod big;
mod fib;
mod idle;
mod rally;
mod report;
mod ring;
mod stream;
mod timers;
mod wiring;

use anyhow::{Result, bail};

use crate::on_tokio;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::{Job, Workload};

pub fn run(job: &Job) -> Result<Outcome> {
    match job.workload {
        Workload::PingPong => on_tokio::run(job, rally::start::<Flat>(job)),
        Workload::Latency => on_tokio::run(job, rally::start::<Paced>(job)),
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => {
            on_tokio::run(job, stream::start(job))
        }
        Workload::ThreadRing => on_tokio::run(job, ring::start(job)),
        Workload::Big => on_tokio::run(job, big::start(job)),
        Workload::Fib => on_tokio::run(job, fib::start(job)),
        Workload::Bank | Workload::BankAsync => on_tokio::run(job, bank::start(job)),
        Workload::Report => on_tokio::run(job, report::start(job)),
        Workload::Timers => on_tokio::run(job, timers::start(job)),
        Workload::Idle => on_tokio::run(job, idle::start(job)),
        other => bail!("ractor has no {other}"),
    }
}
