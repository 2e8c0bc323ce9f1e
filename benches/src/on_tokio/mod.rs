//! What the contestants that run on Tokio share.

#[cfg(any(feature = "actix", feature = "kameo", feature = "ractor"))]
pub mod reports;
#[cfg(any(feature = "kameo", feature = "ractor"))]
pub mod stealing;

use std::future::poll_fn;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::runtime::{Builder, Runtime};
use tokio::time::Instant;
use tokio_util::time::DelayQueue;

use crate::pinning::pin_this_thread;
use crate::work::timers::{self, delay};
use crate::work::{Job, Workload};

/// Builds a runtime without the drivers that the workload does not use, since each slows it.
pub fn lean_runtime(builder: &mut Builder, workload: Workload) -> Runtime {
    if workload == Workload::Timers {
        builder.enable_time();
    }
    builder.build().expect("Tokio starts")
}

/// Tokio's work-stealing scheduler, with a worker pinned to each of these cores.
pub fn workers(job: &Job, cores: Range<usize>) -> Runtime {
    let next = AtomicUsize::new(cores.start);
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(cores.len())
        .on_thread_start(move || pin_this_thread(next.fetch_add(1, Relaxed)));
    lean_runtime(&mut builder, job.workload)
}

/// The timers workload on a `DelayQueue`, which costs far less than the task for each timer that
/// the peers' own timers spawn. `fire` gets the number of each timer that fires.
pub async fn run_timers(job: Job, mut fire: impl FnMut(u64)) {
    job.race.start();
    let mut queue = DelayQueue::with_capacity(job.units as usize);
    // qb and stakker also read the clock once for a whole handler call.
    let now = Instant::now();
    let armed = (1..=job.units)
        .map(|number| queue.insert_at(number, now + delay(number)))
        .collect();
    timers::cancel(&job, armed, |key| queue.try_remove(&key).is_some());
    while let Some(expired) = poll_fn(|context| queue.poll_expired(context)).await {
        fire(expired.into_inner());
    }
}
