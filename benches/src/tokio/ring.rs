use anyhow::Result;

use super::Cores;
use super::guarded::{mailbox, spawn};
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::ring::{NODES, Station, Token};

pub fn run(cores: &Cores, job: &Job) -> Result<Outcome> {
    let (nodes, mailboxes): (Vec<_>, Vec<_>) = (0..NODES).map(|_| mailbox(job)).unzip();
    for (index, mut mailbox) in mailboxes.into_iter().enumerate() {
        let station = Station::new(index, job);
        let next = nodes[(index + 1) % NODES].clone();
        spawn(cores, job.core(index), job, async move {
            while let Some(token) = mailbox.recv().await {
                if let Some(token) = station.visit(token) {
                    next.tell(token);
                }
            }
        });
    }
    cores.settle();
    nodes[0].tell(Token::new(job));
    job.race.wait()
}
