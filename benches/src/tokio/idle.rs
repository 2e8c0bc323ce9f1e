use std::sync::mpsc as std_mpsc;

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::{Cores, answer, answered, tell};
use crate::work::idle::{Census, batches};
use crate::work::race::Outcome;
use crate::work::{Job, Race, Workload};

enum Message {
    HandIn(Race),
    /// Boxed, so that it does not widen every place in the mailbox.
    Consult(Box<Consultation>),
    Number(oneshot::Sender<u64>),
}

struct Consultation {
    adviser: UnboundedSender<Message>,
    /// Dropped when the consultation is over.
    _pending: std_mpsc::Sender<()>,
}

async fn idler(mut number: u64, mut mailbox: UnboundedReceiver<Message>) {
    while let Some(message) = mailbox.recv().await {
        match message {
            Message::HandIn(race) => race.finish(number),
            Message::Number(asker) => answer(asker, number),
            Message::Consult(consultation) => {
                let (asker, reply) = oneshot::channel();
                tell(&consultation.adviser, Message::Number(asker));
                number += answered(reply).await;
            }
        }
    }
}

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let spawn = |number| {
        let (address, mailbox) = unbounded_channel();
        if job.workload == Workload::IdleSupervised {
            cores.supervise_on(0, &job.race, idler(number, mailbox));
        } else {
            cores.spawn_on(0, idler(number, mailbox));
        }
        address
    };
    let adviser = spawn(0);
    let mut census = Census::begin(job);
    for batch in batches(job.units) {
        let first = census.addresses.len();
        census.addresses.extend(batch.map(spawn));
        cores.settle();
        if job.workload == Workload::IdleAsync {
            consult(&census.addresses[first..], &adviser);
        }
    }
    census.end(job);
    for idler in &census.addresses {
        tell(idler, Message::HandIn(job.race.clone()));
    }
    job.race.wait()
}

fn consult(idlers: &[UnboundedSender<Message>], adviser: &UnboundedSender<Message>) {
    let (pending, done) = std_mpsc::channel();
    for idler in idlers {
        let consultation = Consultation {
            adviser: adviser.clone(),
            _pending: pending.clone(),
        };
        tell(idler, Message::Consult(Box::new(consultation)));
    }
    drop(pending);
    done.recv().ok();
}
