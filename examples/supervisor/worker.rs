//! A worker that can go wrong in three ways, and picks up where it left off.

use std::future;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use qb_runtime::prelude::*;

/// The reply is how many jobs are done.
#[event(reply = u64)]
#[derive(Clone, Copy, Debug)]
pub enum Job {
    Work,
    Crash,
    Hang,
    Complain,
}

/// Stands for a file or a database: whatever outlives the worker.
pub type Checkpoint = Arc<AtomicU64>;

#[actor]
pub struct Worker {
    checkpoint: Checkpoint,
    done: u64,
}

#[actor]
impl Worker {
    pub fn new(checkpoint: Checkpoint) -> Self {
        Self {
            checkpoint,
            done: 0,
        }
    }

    #[on_start]
    fn recover(&mut self) {
        self.done = self.checkpoint.load(Ordering::Relaxed);
    }

    #[on]
    async fn run(&mut self, job: Job) -> Result<u64, &'static str> {
        match job {
            Job::Work => self.done += 1,
            Job::Crash => panic!("corrupt job"),
            Job::Hang => future::pending().await,
            Job::Complain => return Err("the disk is full"),
        }
        self.checkpoint.store(self.done, Ordering::Relaxed);
        Ok(self.done)
    }
}
