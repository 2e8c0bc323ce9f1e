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

use crate::on_tokio::stealing;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::{Job, Workload};

pub fn run(job: &Job) -> Result<Outcome> {
    match job.workload {
        Workload::PingPong => stealing::run(job, rally::start::<Flat>(job)),
        Workload::Latency | Workload::LatencyAfterSleep => {
            stealing::run(job, rally::start::<Paced>(job))
        }
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => {
            stealing::run(job, stream::start(job))
        }
        Workload::ThreadRing => stealing::run(job, ring::start(job)),
        Workload::Big => stealing::run(job, big::start(job)),
        Workload::Fib => stealing::run(job, fib::start(job)),
        Workload::Bank | Workload::BankAsync => stealing::run(job, bank::start(job)),
        Workload::Report => stealing::run(job, report::start(job)),
        Workload::Timers => stealing::run(job, timers::start(job)),
        Workload::Idle => stealing::run(job, idle::start(job)),
        other => bail!("ractor has no {other}"),
    }
}
