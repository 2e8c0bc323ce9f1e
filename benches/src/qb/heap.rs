use anyhow::Result;
use qb_runtime::prelude::*;

use crate::work::stream::{Batches, Payload};
use crate::work::{Job, Total};

#[event]
struct Produce;

#[event]
struct Take(Payload);

#[actor]
struct Producer {
    batches: Batches,
    consumer: Addr<Consumer>,
}

#[actor]
impl Producer {
    #[on]
    fn produce(&mut self, _: Produce, ctx: &mut Ctx<Self>) {
        for number in self.batches.take() {
            self.consumer.send(Take(Payload::new(number)));
        }
        if self.batches.has_more() {
            ctx.addr().send(Produce);
        }
    }
}

#[actor]
struct Consumer(Total);

#[actor]
impl Consumer {
    #[on]
    fn take(&mut self, Take(payload): Take) {
        self.0.add(payload.value());
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let total = Total::new(job.units, &job.race);
    let consumer = engine.spawn_on(job.core(1), || Consumer(total));
    consumer.started().wait()?;
    let batches = Batches::new(job);
    engine
        .spawn_on(0, move || Producer { batches, consumer })
        .send(Produce);
    Ok(())
}
