use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use super::{BATCH, Cores, answer, answered, tell};
use crate::work::Job;
use crate::work::open_loop::{load, serve};
use crate::work::race::Outcome;

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (service, mut mailbox) = unbounded_channel();
    cores.spawn_on(0, async move {
        let mut batch = Vec::with_capacity(BATCH);
        while mailbox.recv_many(&mut batch, BATCH).await > 0 {
            for (number, asker) in batch.drain(..) {
                answer(asker, serve(number));
            }
        }
    });
    cores.settle();
    load(job, |number| {
        let (asker, reply) = oneshot::channel();
        tell(&service, (number, asker));
        answered(reply)
    })?;
    job.race.wait()
}
