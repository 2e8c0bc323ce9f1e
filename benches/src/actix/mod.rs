//! The workloads on actix, with one pinned arbiter per core.

mod arbiters;
mod bank;
mod big;
mod fib;
mod idle;
mod rally;
mod report;
mod ring;
mod stream;
mod timers;

use anyhow::{Result, bail};

use self::arbiters::Arbiters;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::{Job, Workload};

pub fn run(job: &Job) -> Result<Outcome> {
    let workload = match job.workload {
        Workload::PingPong => rally::run::<Flat>,
        Workload::Latency | Workload::LatencyAfterSleep => rally::run::<Paced>,
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => stream::run,
        Workload::ThreadRing => ring::run,
        Workload::Big => big::run,
        Workload::Fib => fib::run,
        Workload::Bank | Workload::BankAsync => bank::run,
        Workload::Report => report::run,
        Workload::Timers => timers::run,
        Workload::Idle => idle::run,
        other => bail!("actix has no {other}"),
    };
    workload(&Arbiters::start(job), job)
}

/// Declares the actors and the messages, with their replies, of a workload.
macro_rules! declare {
    (actors: $($actor:ty),*; $($message:ty => $reply:ty),* $(,)?) => {
        $(impl actix::Actor for $actor {
            type Context = actix::Context<Self>;
        })*
        $(impl actix::Message for $message {
            type Result = $reply;
        })*
    };
}
use declare;
