use stakker::{ActorOwn, CX, Stakker, actor, call, ret_nop};

use super::drain;
use crate::work::stream::{Batches, consumers};
use crate::work::{Job, Total};

struct Producer {
    batches: Batches,
    consumers: Vec<ActorOwn<Consumer>>,
}

impl Producer {
    fn init(_: CX![], batches: Batches, consumers: Vec<ActorOwn<Consumer>>) -> Option<Self> {
        Some(Self { batches, consumers })
    }

    fn produce(&mut self, cx: CX![]) {
        for number in self.batches.take() {
            for consumer in &self.consumers {
                call!([consumer], add(number));
            }
        }
        if self.batches.has_more() {
            call!([cx], produce());
        }
    }
}

struct Consumer(Total);

impl Consumer {
    fn init(_: CX![], total: Total) -> Option<Self> {
        Some(Self(total))
    }

    fn add(&mut self, _: CX![], number: u64) {
        self.0.add(number);
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let consumers = consumers(job)
        .map(|(_, total)| actor!(stakker, Consumer::init(total), ret_nop!()))
        .collect();
    let producer = actor!(
        stakker,
        Producer::init(Batches::new(job), consumers),
        ret_nop!()
    );
    call!([producer], produce());
    drain(stakker);
}
