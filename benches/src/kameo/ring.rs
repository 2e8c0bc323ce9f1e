use kameo::prelude::*;

use super::wiring::{reserve, spawn_reserved, tell};
use crate::work::Job;
use crate::work::ring::{NODES, Station, Token};

#[derive(Actor)]
struct Node {
    station: Station,
    next: ActorRef<Node>,
}

impl Message<Token> for Node {
    type Reply = ();

    async fn handle(&mut self, token: Token, _: &mut Context<Self, ()>) {
        if let Some(token) = self.station.visit(token) {
            tell(&self.next, token);
        }
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let (nodes, reserved): (Vec<_>, Vec<_>) = (0..NODES).map(|_| reserve()).unzip();
    for (index, reserved) in reserved.into_iter().enumerate() {
        let node = Node {
            station: Station::new(index, job),
            next: nodes[(index + 1) % NODES].clone(),
        };
        spawn_reserved(reserved, node).await;
    }
    tell(&nodes[0], Token::new(job));
    nodes
}
