use ractor::ActorRef;

use super::wiring::{Behaviour, spawn, tell};
use crate::work::stream::{self, Batches};
use crate::work::{Job, Total};

struct Produce;
struct Add(u64);

struct Producer {
    batches: Batches,
    consumers: Vec<ActorRef<Add>>,
}

impl Behaviour for Producer {
    type Message = Produce;

    async fn handle(&mut self, _: Produce, this: ActorRef<Produce>) {
        for number in self.batches.take() {
            for consumer in &self.consumers {
                tell(consumer, Add(number));
            }
        }
        if self.batches.has_more() {
            tell(&this, Produce);
            // Otherwise the producer runs on, and the batches pile up outside the cache.
            tokio::task::yield_now().await;
        }
    }
}

struct Consumer(Total);

impl Behaviour for Consumer {
    type Message = Add;

    async fn handle(&mut self, Add(number): Add, _: ActorRef<Add>) {
        self.0.add(number);
    }
}

pub async fn start(job: &Job) {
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
}
