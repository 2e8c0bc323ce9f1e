use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use super::{BATCH, Cores, answer, answered, tell};
use crate::work::front::{Chores, QUEUED_CHORES, Query, clients};
use crate::work::race::Outcome;
use crate::work::{Job, Workload};

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (service, mut mailbox) = unbounded_channel::<(Query, oneshot::Sender<u64>)>();
    cores.spawn_on(0, async move {
        let mut batch = Vec::with_capacity(BATCH);
        while mailbox.recv_many(&mut batch, BATCH).await > 0 {
            for (query, asker) in batch.drain(..) {
                answer(asker, query.answer());
            }
        }
    });
    let chores = Chores::default();
    if job.workload == Workload::FrontBusy {
        cores.spawn_on(0, neighbour(chores.clone()));
    }
    cores.settle();
    let ask = move |query| {
        let (asker, reply) = oneshot::channel();
        tell(&service, (query, asker));
        answered(reply)
    };
    for client in clients(job, ask) {
        cores.spawn_on(job.core(1), client);
    }
    let outcome = job.race.wait();
    chores.stop();
    outcome
}

/// Takes its chores one by one, since Tokio makes a task yield after a number of `recv` calls.
async fn neighbour(chores: Chores) {
    let (address, mut mailbox) = unbounded_channel();
    for _ in 0..QUEUED_CHORES {
        tell(&address, ());
    }
    while mailbox.recv().await.is_some() && chores.do_one() {
        tell(&address, ());
    }
}
