//! The workloads on qb, through its public API. Each one sets its actors going.

mod bank;
mod big;
mod console;
mod crowd;
mod entities;
mod fib;
mod front;
mod heap;
mod idle;
mod open_loop;
mod outside;
mod rally;
mod report;
mod ring;
mod skew;
mod sparse;
mod stream;
mod timers;

use std::time::Duration;

use anyhow::{Result, bail};
use qb_runtime::prelude::*;
use qb_runtime::{Idle, Slot};

use crate::runtime::Runtime;
use crate::work::idle::MANY_CORES;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::{Guards, Job, Workload};

const STALL: Duration = Duration::from_millis(100);

pub fn run(job: &Job, runtime: Runtime) -> Result<Outcome> {
    let has_tokio = matches!(runtime, Runtime::QbTokio | Runtime::QbTasks);
    let start = match job.workload {
        Workload::PingPong => rally::start::<Flat>,
        Workload::Latency | Workload::LatencyAfterSleep => rally::start::<Paced>,
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => stream::start,
        Workload::ThreadRing => ring::start,
        Workload::Big => big::start,
        Workload::Fib => fib::start,
        Workload::Bank | Workload::BankAsync | Workload::BankSteady => bank::start,
        Workload::Report => report::start,
        Workload::Timers => timers::start,
        _ if runtime == Runtime::QbTasks => front::run_as_asks,
        Workload::Front | Workload::FrontOne if has_tokio => front::run_on_cores,
        Workload::Front | Workload::FrontOne | Workload::FrontBusy => front::run,
        Workload::FrontOnCore => front::start_on_core,
        Workload::OpenLoop10 | Workload::OpenLoop50 | Workload::OpenLoop90 => open_loop::run,
        Workload::Skew => skew::start,
        Workload::Heap => heap::start,
        Workload::Sparse => sparse::start,
        Workload::Idle | Workload::IdleSupervised | Workload::IdleAsync => idle::actors,
        Workload::Entities | Workload::EntitiesByAddress => entities::at_random,
        Workload::EntitiesPassing => entities::passing_through,
        Workload::IdleEntity => entities::idle,
        Workload::IdleEngine => idle::engine,
        Workload::BesideSilentCores => crowd::silent_cores,
        Workload::BesideIdleActors => crowd::idle_actors,
        Workload::BesideArmedTimers => crowd::armed_timers,
        Workload::OutsideSend => outside::send,
        Workload::OutsideAsk => outside::ask,
        other => bail!("qb has no {other}"),
    };
    let cores = match job.workload {
        Workload::BesideSilentCores => MANY_CORES,
        // The other CPU is Tokio's.
        Workload::Front | Workload::FrontOne | Workload::FrontBusy if !has_tokio => 1,
        _ => job.cores,
    };
    // Without the hooks, a failure or a lost event would leave the harness waiting.
    let (on_failure, on_dead_letter) = (job.race.clone(), job.race.clone());
    let mut builder = Engine::builder()
        .cores(cores)
        .on_failure(move |failure| on_failure.abandon(failure))
        .on_dead_letter(move |letter| {
            on_dead_letter.abandon(format!("a dead letter: {}", letter.event()))
        });
    if runtime == Runtime::QbSpin {
        builder = builder.idle(Idle::Spin);
    }
    if has_tokio {
        builder = builder.tokio_on_cores();
    }
    if matches!(job.guards, Guards::OnStall | Guards::All) {
        // A long burst, or a busy machine, may stall a core. That is no wrong result.
        builder = builder.on_stall(STALL, drop);
    }
    let has_console = job.guards == Guards::Console;
    if has_console {
        builder = builder.console(console::path());
    }
    let engine = builder.start()?;
    let client = has_console.then(console::Client::attach).transpose()?;
    start(&engine, job)?;
    let outcome = job.race.wait()?;
    client.map(console::Client::finish).transpose()?;
    engine.shutdown().into_result()?;
    Ok(outcome)
}

/// Starts an actor with the guards of the job.
fn spawn_guarded<A: Actor>(
    slot: Slot<A>,
    job: &Job,
    factory: impl FnMut() -> A + Send + 'static,
) -> Addr<A> {
    match job.capacity() {
        Some(capacity) => slot
            .capacity(capacity)
            .supervise(Restart::on_failure(), factory),
        None => slot.spawn(factory),
    }
}

/// Waits until these actors have started, so that their start is not timed.
fn settle<A: Actor>(actors: &[Addr<A>]) -> Result<()> {
    ask::all(actors.iter().map(|actor| actor.started())).wait()?;
    Ok(())
}
