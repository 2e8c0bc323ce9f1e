//! Counting and fork-join: a producer on core 0 sends the same numbers to each of its consumers.

use std::ops::Range;

use super::tally::take_front;
use super::{Job, Race, Total, Workload};

pub const WORKERS: u64 = 60;
const COUNTING_BATCH: u64 = 1_000;

/// The numbers that the producer sends, cut into one batch per handler call.
pub struct Batches {
    unsent: Range<u64>,
    size: u64,
    race: Race,
}

impl Batches {
    pub fn new(job: &Job) -> Self {
        let numbers = job.units / consumer_count(job);
        let size = if job.workload == Workload::Counting {
            COUNTING_BATCH
        } else {
            numbers
        };
        Self {
            unsent: 1..numbers + 1,
            size,
            race: job.race.clone(),
        }
    }

    /// The first batch starts the race.
    pub fn take(&mut self) -> Range<u64> {
        if self.unsent.start == 1 {
            self.race.start();
        }
        take_front(&mut self.unsent, self.size)
    }

    pub fn has_more(&self) -> bool {
        !self.unsent.is_empty()
    }
}

/// Each consumer's core and state. They are dealt out from core 1, so a lone counter is apart
/// from its producer.
pub fn consumers(job: &Job) -> impl Iterator<Item = (usize, Total)> {
    let count = consumer_count(job);
    (1..=count as usize)
        .map(move |index| (job.core(index), Total::new(job.units / count, &job.race)))
}

fn consumer_count(job: &Job) -> u64 {
    job.workload.finishers(job.units)
}
