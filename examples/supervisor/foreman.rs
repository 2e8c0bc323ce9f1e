//! A parent that restarts its worker three times, and fails in turn at the fourth failure.

use std::time::Duration;

use qb_runtime::prelude::*;
use qb_runtime::{Backoff, ChildFailed};

use crate::worker::{Checkpoint, Job, Worker};

#[actor]
#[derive(Default)]
pub struct Foreman {
    worker: Option<Addr<Worker>>,
}

#[actor]
impl Foreman {
    #[on_start]
    fn hire(&mut self, ctx: &mut Ctx<Self>) {
        let policy = Restart::on_failure()
            .limit(3, Duration::from_secs(60))
            .backoff(Backoff::exponential(
                Duration::from_millis(10),
                Duration::from_secs(1),
            ))
            .health_check(Duration::from_millis(100), Duration::from_millis(500));
        let checkpoint = Checkpoint::default();
        self.worker = Some(ctx.supervise(policy, move || Worker::new(checkpoint.clone())));
    }

    /// The address outlasts every restart, and jobs wait for the worker during a backoff.
    #[on]
    fn assign(&self, job: Job) -> impl Ask<Reply = u64> {
        self.worker.expect("hired in on_start").ask(job)
    }

    #[on]
    fn take_note(&self, notice: ChildFailed) {
        println!("  foreman: {}", notice.failure);
    }
}
