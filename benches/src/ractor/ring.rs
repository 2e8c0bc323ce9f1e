use ractor::ActorRef;

use super::wiring::{Behaviour, reserve, spawn_reserved, tell};
use crate::work::Job;
use crate::work::ring::{NODES, Station, Token};

struct Node {
    station: Station,
    next: ActorRef<Token>,
}

impl Behaviour for Node {
    type Message = Token;

    async fn handle(&mut self, token: Token, _: ActorRef<Token>) {
        if let Some(token) = self.station.visit(token) {
            tell(&self.next, token);
        }
    }
}

pub async fn start(job: &Job) {
    let (nodes, reserved): (Vec<_>, Vec<_>) = (0..NODES).map(|_| reserve::<Node>()).unzip();
    for (index, reserved) in reserved.into_iter().enumerate() {
        let node = Node {
            station: Station::new(index, job),
            next: nodes[(index + 1) % NODES].clone(),
        };
        spawn_reserved(reserved, node).await;
    }
    tell(&nodes[0], Token::new(job));
}
