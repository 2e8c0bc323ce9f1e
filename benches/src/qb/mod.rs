//! The workloads on qb, through its public API. Each one sets its actors going.

mod bank;
mod big;
mod crowd;
mod fib;
mod idle;
mod outside;
mod rally;
mod report;
mod ring;
mod stream;
mod timers;

use anyhow::Result;
use qb_runtime::Idle;
use qb_runtime::prelude::*;

use crate::work::idle::MANY_CORES;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::{Job, Workload};

pub fn run(job: &Job, idle: Idle) -> Result<Outcome> {
    let start = match job.workload {
        Workload::PingPong => rally::start::<Flat>,
        Workload::Latency => rally::start::<Paced>,
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => stream::start,
        Workload::ThreadRing => ring::start,
        Workload::Big => big::start,
        Workload::Fib => fib::start,
        Workload::Bank | Workload::BankAsync | Workload::BankSteady => bank::start,
        Workload::Report => report::start,
        Workload::Timers => timers::start,
        Workload::Idle => idle::actors,
        Workload::IdleEngine => idle::engine,
        Workload::BesideSilentCores => crowd::silent_cores,
        Workload::BesideIdleActors => crowd::idle_actors,
        Workload::BesideArmedTimers => crowd::armed_timers,
        Workload::OutsideSend => outside::send,
        Workload::OutsideAsk => outside::ask,
    };
    let cores = if job.workload == Workload::BesideSilentCores {
        MANY_CORES
    } else {
        job.cores
    };
    // Without the hooks, a failure or a lost event would leave the harness waiting.
    let (on_failure, on_dead_letter) = (job.race.clone(), job.race.clone());
    let engine = Engine::builder()
        .cores(cores)
        .idle(idle)
        .on_failure(move |failure| on_failure.abandon(failure))
        .on_dead_letter(move |letter| {
            on_dead_letter.abandon(format!("a dead letter: {}", letter.event()))
        })
        .start()?;
    start(&engine, job)?;
    let outcome = job.race.wait()?;
    engine.shutdown().into_result()?;
    Ok(outcome)
}

/// Waits until these actors have started, so that their start is not timed.
fn settle<A: Actor>(actors: &[Addr<A>]) -> Result<()> {
    ask::all(actors.iter().map(|actor| actor.started())).wait()?;
    Ok(())
}
