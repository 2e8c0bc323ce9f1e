use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::stream::{Batches, consumers};
use crate::work::{Job, Total};

#[event]
struct Produce;

#[event]
pub struct Add(pub u64);

#[actor]
struct Producer {
    batches: Batches,
    consumers: Vec<Addr<Consumer>>,
}

#[actor]
impl Producer {
    #[on]
    fn produce(&mut self, _: Produce, ctx: &mut Ctx<Self>) {
        for number in self.batches.take() {
            for consumer in &self.consumers {
                consumer.send(Add(number));
            }
        }
        if self.batches.has_more() {
            ctx.addr().send(Produce);
        }
    }
}

#[actor]
pub struct Consumer(pub Total);

#[actor]
impl Consumer {
    #[on]
    fn add(&mut self, Add(number): Add) {
        self.0.add(number);
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let consumers: Vec<_> = consumers(job)
        .map(|(core, total)| engine.spawn_on(core, || Consumer(total)))
        .collect();
    settle(&consumers)?;
    let batches = Batches::new(job);
    engine
        .spawn_on(0, || Producer { batches, consumers })
        .send(Produce);
    Ok(())
}
