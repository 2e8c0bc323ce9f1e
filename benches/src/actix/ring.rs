use actix::prelude::*;
use anyhow::Result;

use super::arbiters::{Arbiters, reserve};
use super::declare;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::ring::{NODES, Station, Token};

struct Node {
    station: Station,
    next: Addr<Node>,
}

declare!(actors: Node; Token => ());

impl Handler<Token> for Node {
    type Result = ();

    fn handle(&mut self, token: Token, _: &mut Context<Self>) {
        if let Some(token) = self.station.visit(token) {
            self.next.do_send(token);
        }
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let (nodes, mailboxes): (Vec<_>, Vec<_>) = (0..NODES).map(|_| reserve()).unzip();
    for (index, mailbox) in mailboxes.into_iter().enumerate() {
        let node = Node {
            station: Station::new(index, job),
            next: nodes[(index + 1) % NODES].clone(),
        };
        arbiters.spawn_reserved(job.core(index), mailbox, node);
    }
    arbiters.settle();
    nodes[0].do_send(Token::new(job));
    job.race.wait()
}
