use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::work::race::Outcome;
use crate::work::stream::{Batches, consumers};
use crate::work::{Job, Total};

struct Produce;
struct Add(u64);

struct Producer {
    batches: Batches,
    consumers: Vec<Addr<Consumer>>,
}

struct Consumer(Total);

declare!(actors: Producer, Consumer; Produce => (), Add => ());

impl Handler<Produce> for Producer {
    type Result = ();

    fn handle(&mut self, _: Produce, ctx: &mut Context<Self>) {
        for number in self.batches.take() {
            for consumer in &self.consumers {
                consumer.do_send(Add(number));
            }
        }
        if self.batches.has_more() {
            ctx.address().do_send(Produce);
            // Otherwise the producer runs on, and the batches pile up outside the cache.
            ctx.wait(tokio::task::yield_now().into_actor(self));
        }
    }
}

impl Handler<Add> for Consumer {
    type Result = ();

    fn handle(&mut self, Add(number): Add, _: &mut Context<Self>) {
        self.0.add(number);
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let consumers = consumers(job)
        .map(|(core, total)| arbiters.spawn(core, Consumer(total)))
        .collect();
    let producer = arbiters.spawn(
        0,
        Producer {
            batches: Batches::new(job),
            consumers,
        },
    );
    arbiters.settle();
    producer.do_send(Produce);
    job.race.wait()
}
