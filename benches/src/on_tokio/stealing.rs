//! Threads for the peers that leave the placing of actors to Tokio.

use std::thread;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use super::{lean_runtime, workers};
use crate::pinning::pin_this_thread;
use crate::work::Job;
use crate::work::race::Outcome;

/// Runs `setup`, and keeps the addresses that it returns alive until the race ends.
///
/// One core is a current-thread runtime on a pinned thread. Two cores are Tokio's work-stealing
/// scheduler with pinned workers.
pub fn run<Addresses>(job: &Job, setup: impl Future<Output = Addresses>) -> Result<Outcome> {
    let race = |runtime: &Runtime| {
        let _addresses = runtime.handle().block_on(setup);
        job.race.wait()
    };
    if job.cores > 1 {
        return race(&workers(job, 0..job.cores));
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
