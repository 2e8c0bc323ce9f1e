//! The workloads as actors written by hand on Tokio: a task with an `mpsc` mailbox, and a `oneshot`
//! for each ask. An actor that gets runs of messages takes them with `recv_many`.

mod bank;
mod big;
mod cores;
mod fib;
mod front;
mod guarded;
mod idle;
mod open_loop;
mod rally;
mod report;
mod ring;
mod skew;
mod sparse;
mod stream;

use anyhow::{Result, bail};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use self::cores::Cores;
pub use self::cores::Scheduler;
use crate::on_tokio::run_timers;
use crate::work::race::Outcome;
use crate::work::rally::{Flat, Paced};
use crate::work::stream::Payload;
use crate::work::{Job, Workload, timers};

/// The most messages that one `recv_many` takes.
const BATCH: usize = 256;

pub fn run(job: &Job, scheduler: Scheduler) -> Result<Outcome> {
    let workload: fn(&Cores, &Job) -> Result<Outcome> = match job.workload {
        Workload::PingPong => rally::run::<Flat>,
        Workload::Latency | Workload::LatencyAfterSleep => rally::run::<Paced>,
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => {
            |cores, job| stream::run(cores, job, |number| number, |number| number)
        }
        Workload::Heap => |cores, job| stream::run(cores, job, Payload::new, Payload::value),
        Workload::ThreadRing => ring::run,
        Workload::Big => big::run,
        Workload::Fib => fib::run,
        Workload::Bank | Workload::BankAsync => bank::run,
        Workload::Report => report::run,
        Workload::Timers => timers,
        Workload::Front | Workload::FrontOne | Workload::FrontBusy => front::run,
        Workload::OpenLoop10 | Workload::OpenLoop50 | Workload::OpenLoop90 => open_loop::run,
        Workload::Skew => skew::run,
        Workload::Sparse => sparse::run,
        Workload::Idle | Workload::IdleSupervised | Workload::IdleAsync => idle::run,
        other => bail!("Tokio has no {other}"),
    };
    workload(&Cores::start(job, scheduler), job)
}

/// The actor owns its timers, so those that fire need no mailbox.
fn timers(cores: &Cores, job: &Job) -> Result<Outcome> {
    let mut fired = timers::fired(job);
    cores.spawn_on(0, run_timers(job.clone(), move |number| fired.add(number)));
    job.race.wait()
}

#[inline]
fn tell<M>(actor: &UnboundedSender<M>, message: M) {
    assert!(actor.send(message).is_ok(), "the actor is gone");
}

#[inline]
fn answer(asker: oneshot::Sender<u64>, value: u64) {
    assert!(asker.send(value).is_ok(), "the asker is gone");
}

#[inline]
async fn answered(reply: oneshot::Receiver<u64>) -> u64 {
    reply.await.expect("the actor answers")
}
