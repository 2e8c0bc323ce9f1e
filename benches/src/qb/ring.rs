use anyhow::Result;
use qb_runtime::prelude::*;

use super::{settle, spawn_guarded};
use crate::work::Job;
use crate::work::ring::{NODES, Station, Token};

#[event]
struct Pass(Token);

#[actor]
struct Node {
    station: Station,
    next: Addr<Node>,
}

#[actor]
impl Node {
    #[on]
    fn pass(&self, Pass(token): Pass) {
        if let Some(token) = self.station.visit(token) {
            self.next.send(Pass(token));
        }
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let slots: Vec<_> = (0..NODES)
        .map(|index| engine.reserve_on::<Node>(job.core(index)))
        .collect();
    let nodes: Vec<_> = slots.iter().map(|slot| slot.addr()).collect();
    for (index, slot) in slots.into_iter().enumerate() {
        let (own_job, next) = (job.clone(), nodes[(index + 1) % NODES]);
        spawn_guarded(slot, job, move || Node {
            station: Station::new(index, &own_job),
            next,
        });
    }
    settle(&nodes)?;
    nodes[0].send(Pass(Token::new(job)));
    Ok(())
}
