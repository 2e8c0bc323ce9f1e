use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;
use tokio::task::yield_now;

use super::{BATCH, Cores, tell};
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::stream::{Batches, consumers};

/// `pack` makes the message for a number, and `unpack` gives what it adds to the sum.
pub fn run<M: Send + 'static>(
    cores: &Cores,
    job: &Job,
    pack: impl Fn(u64) -> M + Send + 'static,
    unpack: impl Fn(M) -> u64 + Copy + Send + 'static,
) -> Result<Outcome> {
    let mut addresses = Vec::new();
    for (core, mut total) in consumers(job) {
        let (address, mut mailbox) = unbounded_channel();
        addresses.push(address);
        cores.spawn_on(core, async move {
            let mut batch = Vec::with_capacity(BATCH);
            while mailbox.recv_many(&mut batch, BATCH).await > 0 {
                for message in batch.drain(..) {
                    total.add(unpack(message));
                }
            }
        });
    }
    cores.settle();
    let mut batches = Batches::new(job);
    cores.spawn_on(0, async move {
        while batches.has_more() {
            for number in batches.take() {
                for consumer in &addresses {
                    tell(consumer, pack(number));
                }
            }
            // Otherwise the producer runs on, and the batches pile up outside the cache.
            yield_now().await;
        }
    });
    job.race.wait()
}
