use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::work::idle::{Census, batches};
use crate::work::race::Outcome;
use crate::work::{Job, Race};

struct HandIn(Race);

struct Idler(u64);

declare!(actors: Idler; HandIn => ());

impl Handler<HandIn> for Idler {
    type Result = ();

    fn handle(&mut self, HandIn(race): HandIn, _: &mut Context<Self>) {
        race.finish(self.0);
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let mut census = Census::begin(job);
    for batch in batches(job.units) {
        census
            .addresses
            .extend(batch.map(|number| arbiters.spawn(0, Idler(number))));
        arbiters.settle();
    }
    census.end(job);
    for idler in &census.addresses {
        idler.do_send(HandIn(job.race.clone()));
    }
    job.race.wait()
}
