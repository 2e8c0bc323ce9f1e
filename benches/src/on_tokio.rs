//! What the three peers that run on Tokio share.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::pinning::pin_this_thread;
use crate::work::race::Outcome;
use crate::work::report::IN_FLIGHT;
use crate::work::{Job, Workload};

/// Builds a runtime without the drivers that the workload does not use, since each slows it.
pub fn lean_runtime(builder: &mut Builder, workload: Workload) -> Runtime {
    if workload == Workload::Timers {
        builder.enable_time();
    }
    builder.build().expect("Tokio starts")
}

/// Runs `setup`, and keeps the addresses that it returns alive until the race ends.
///
/// One core is a current-thread runtime on a pinned thread. Two cores are Tokio's work-stealing
/// scheduler with pinned workers, which places the actors as it likes.
pub fn run<Addresses>(job: &Job, setup: impl Future<Output = Addresses>) -> Result<Outcome> {
    let race = |runtime: &Runtime| {
        let _addresses = runtime.handle().block_on(setup);
        job.race.wait()
    };
    if job.cores > 1 {
        let workers = AtomicUsize::new(0);
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(job.cores)
            .on_thread_start(move || pin_this_thread(workers.fetch_add(1, Relaxed)));
        return race(&lean_runtime(&mut builder, job.workload));
    }
    let runtime = lean_runtime(&mut Builder::new_current_thread(), job.workload);
    thread::scope(|scope| {
        let (_running, stopped) = oneshot::channel::<()>();
        scope.spawn(|| {
            pin_this_thread(0);
            runtime.block_on(stopped).ok();
        });
        race(&runtime)
    })
}

/// The client of the report workload: one task for each request in flight, which costs these
/// peers less than an actor that spawns a task per request.
pub async fn request_reports<Ask, Report>(job: Job, ask: Ask)
where
    Ask: Fn(u64) -> Report + Clone + Send + 'static,
    Report: Future<Output = u64> + Send,
{
    job.race.start();
    let lane = |first| {
        let ask = ask.clone();
        tokio::spawn(async move {
            let mut sum = 0;
            for request in (first..=job.units).step_by(IN_FLIGHT as usize) {
                sum += ask(request).await;
            }
            sum
        })
    };
    let mut sum = 0;
    for lane in (1..=IN_FLIGHT).map(lane).collect::<Vec<_>>() {
        match lane.await {
            Ok(part) => sum += part,
            Err(error) => return job.race.abandon(error),
        }
    }
    job.race.finish(sum);
}

/// The timers workload, where `arm` gives the task that sleeps and then sends.
pub async fn arm_and_cancel<T>(job: Job, arm: impl FnMut(u64) -> JoinHandle<T>) {
    job.race.start();
    let timers: Vec<_> = (1..=job.units).map(arm).collect();
    // A task arms its timer when first polled, and this one is polled after all of them.
    tokio::spawn(async {}).await.expect("an empty task ends");
    timers.iter().for_each(JoinHandle::abort);
    let mut sum = 0;
    for (number, timer) in (1..).zip(timers) {
        if timer.await.is_err_and(|error| error.is_cancelled()) {
            sum += number;
        }
    }
    job.race.finish(sum);
}
