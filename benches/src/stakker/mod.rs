//! The workloads on stakker, which has one thread and no async handlers.

mod bank;
mod big;
mod fib;
mod idle;
mod rally;
mod report;
mod ring;
mod stream;
mod timers;

use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use stakker::Stakker;

use crate::pinning::pin_this_thread;
use crate::work::race::Outcome;
use crate::work::rally::Flat;
use crate::work::{Job, Workload};

type Task = Box<dyn FnOnce() + Send>;

/// Stakker's default features, which are its fastest, tie it to one thread for the whole process.
static THREAD: LazyLock<mpsc::Sender<Task>> = LazyLock::new(|| {
    let (sender, tasks) = mpsc::channel::<Task>();
    thread::spawn(move || {
        pin_this_thread(0);
        tasks.into_iter().for_each(|task| task());
    });
    sender
});

pub fn run(job: &Job) -> Result<Outcome> {
    let workload: fn(&mut Stakker, &Job) = match job.workload {
        Workload::PingPong => rally::run::<Flat>,
        Workload::Counting | Workload::CountingBurst | Workload::ForkJoin => stream::run,
        Workload::ThreadRing => ring::run,
        Workload::Big => big::run,
        Workload::Fib => fib::run,
        Workload::Bank => bank::run,
        Workload::Report => report::run,
        Workload::Timers => timers::run,
        Workload::Idle => idle::run,
        other => bail!("stakker has no {other}"),
    };
    let (done, torn_down) = mpsc::channel();
    let own_job = job.clone();
    let task = move || {
        let mut stakker = Stakker::new(Instant::now());
        workload(&mut stakker, &own_job);
        drain(&mut stakker);
        drop(stakker);
        done.send(()).ok();
    };
    THREAD
        .send(Box::new(task))
        .ok()
        .and_then(|()| torn_down.recv().ok())
        .context("stakker panicked")?;
    job.race.wait()
}

/// Runs until no call is queued.
fn drain(stakker: &mut Stakker) {
    stakker.run(Instant::now(), false);
}
