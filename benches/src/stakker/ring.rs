use stakker::{Actor, CX, Stakker, actor_new, call, ret_nop};

use super::drain;
use crate::work::Job;
use crate::work::ring::{NODES, Station, Token};

struct Node {
    station: Station,
    next: Actor<Node>,
}

impl Node {
    fn init(_: CX![], station: Station, next: Actor<Node>) -> Option<Self> {
        Some(Self { station, next })
    }

    fn pass(&mut self, _: CX![], token: Token) {
        if let Some(token) = self.station.visit(token) {
            call!([self.next], pass(token));
        }
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let nodes: Vec<_> = (0..NODES)
        .map(|_| actor_new!(stakker, Node, ret_nop!()))
        .collect();
    for (index, node) in nodes.iter().enumerate() {
        let next = nodes[(index + 1) % NODES].clone();
        call!([node], Node::init(Station::new(index, job), next));
    }
    call!([nodes[0]], pass(Token::new(job)));
    drain(stakker);
}
