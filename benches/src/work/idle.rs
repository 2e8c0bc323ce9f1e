//! Idle: actors that each hold one number. After the measurement, each hands its number in.

use std::ops::RangeInclusive;

use super::Job;

pub const FIELD_BYTES: usize = size_of::<u64>();
pub const MANY_CORES: usize = 64;
const BATCH: u64 = 1_000;

/// The actors' numbers. Each batch is started before the next is spawned, so that no long queue
/// of spawns counts as the actors' memory.
pub fn batches(actors: u64) -> impl Iterator<Item = RangeInclusive<u64>> {
    (1..=actors)
        .step_by(BATCH as usize)
        .map(move |first| first..=actors.min(first + BATCH - 1))
}

pub fn resident_bytes() -> usize {
    memory_stats::memory_stats()
        .expect("this platform reports resident memory")
        .physical_mem
}

/// The idle actors' addresses, and the memory in use before there were any.
pub struct Census<Address> {
    pub addresses: Vec<Address>,
    resident_before: usize,
}

impl<Address> Census<Address> {
    pub fn begin(job: &Job) -> Self {
        Self {
            addresses: Vec::with_capacity(job.units as usize),
            resident_before: resident_bytes(),
        }
    }

    /// Records the growth in memory, less the benchmark's own list, and starts the race.
    pub fn end(&self, job: &Job) {
        let not_the_actors = self.resident_before + size_of_val(self.addresses.as_slice());
        let grown = resident_bytes().saturating_sub(not_the_actors);
        job.race.record(|outcome| outcome.resident_bytes = grown);
        job.race.start();
    }
}
