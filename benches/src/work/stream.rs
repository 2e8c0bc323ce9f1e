//! Counting, fork-join and heap: a producer on core 0 sends the same numbers to each of its consumers.

use std::ops::Range;

use super::tally::take_front;
use super::{Job, Race, Total};

pub const WORKERS: u64 = 60;
const BATCH: u64 = 1_000;
pub const PAYLOAD_BYTES: usize = 200;

/// The numbers that the producer sends, cut into one batch per handler call.
pub struct Batches {
    unsent: Range<u64>,
    size: u64,
    race: Race,
}

impl Batches {
    pub fn new(job: &Job) -> Self {
        let numbers = job.units / consumer_count(job);
        let size = if job.workload.is_burst() {
            numbers
        } else {
            BATCH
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

/// A number in memory of its own, which the producer allocates and the consumer frees.
pub struct Payload(Vec<u8>);

impl Payload {
    #[inline]
    pub fn new(number: u64) -> Self {
        let mut bytes = vec![1; PAYLOAD_BYTES];
        bytes[..8].copy_from_slice(&number.to_le_bytes());
        Self(bytes)
    }

    #[inline]
    pub fn value(self) -> u64 {
        let number = self.0.first_chunk().expect("it begins with its number");
        u64::from_le_bytes(*number) + self.0.len() as u64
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
