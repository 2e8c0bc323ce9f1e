use kameo::prelude::*;

use super::wiring::{spawn, tell};
use crate::work::stream::{self, Batches};
use crate::work::{Job, Total};

struct Produce;
struct Add(u64);

#[derive(Actor)]
struct Producer {
    batches: Batches,
    consumers: Vec<ActorRef<Consumer>>,
}

#[derive(Actor)]
struct Consumer(Total);

impl Message<Produce> for Producer {
    type Reply = ();

    async fn handle(&mut self, _: Produce, ctx: &mut Context<Self, ()>) {
        for number in self.batches.take() {
            for consumer in &self.consumers {
                tell(consumer, Add(number));
            }
        }
        if self.batches.has_more() {
            tell(ctx.actor_ref(), Produce);
            // Otherwise the producer runs on, and the batches pile up outside the cache.
            tokio::task::yield_now().await;
        }
    }
}

impl Message<Add> for Consumer {
    type Reply = ();

    async fn handle(&mut self, Add(number): Add, _: &mut Context<Self, ()>) {
        self.0.add(number);
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let mut consumers = Vec::new();
    for (_, total) in stream::consumers(job) {
        consumers.push(spawn(Consumer(total)).await);
    }
    let producer = spawn(Producer {
        batches: Batches::new(job),
        consumers,
    })
    .await;
    tell(&producer, Produce);
    producer
}
