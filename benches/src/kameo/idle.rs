use kameo::prelude::*;

use super::wiring::tell;
use crate::work::idle::{Census, batches};
use crate::work::{Job, Race};

struct HandIn(Race);

#[derive(Actor)]
struct Idler(u64);

impl Message<HandIn> for Idler {
    type Reply = ();

    async fn handle(&mut self, HandIn(race): HandIn, _: &mut Context<Self, ()>) {
        race.finish(self.0);
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let mut census = Census::begin(job);
    for batch in batches(job.units) {
        let spawn = |number| Idler::spawn_with_mailbox(Idler(number), mailbox::unbounded());
        census.addresses.extend(batch.map(spawn));
        census
            .addresses
            .last()
            .expect("no batch is empty")
            .wait_for_startup()
            .await;
    }
    census.end(job);
    for idler in &census.addresses {
        tell(idler, HandIn(job.race.clone()));
    }
    census
}
