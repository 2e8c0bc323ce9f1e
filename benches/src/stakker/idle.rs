use stakker::{CX, Stakker, actor, call, ret_nop};

use super::drain;
use crate::work::idle::{Census, batches};
use crate::work::{Job, Race};

struct Idler(u64);

impl Idler {
    fn init(_: CX![], number: u64) -> Option<Self> {
        Some(Self(number))
    }

    fn hand_in(&self, _: CX![], race: Race) {
        race.finish(self.0);
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let mut census = Census::begin(job);
    for batch in batches(job.units) {
        census
            .addresses
            .extend(batch.map(|number| actor!(stakker, Idler::init(number), ret_nop!())));
        drain(stakker);
    }
    census.end(job);
    for idler in &census.addresses {
        call!([idler], hand_in(job.race.clone()));
    }
    drain(stakker);
}
