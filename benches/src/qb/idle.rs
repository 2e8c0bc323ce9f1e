use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::idle::{Census, batches, resident_bytes};
use crate::work::{Job, Race};

#[event]
struct HandIn(Race);

#[actor]
pub struct Idler(u64);

#[actor]
impl Idler {
    #[on]
    fn hand_in(&self, HandIn(race): HandIn) {
        race.finish(self.0);
    }
}

pub fn actors(engine: &Engine, job: &Job) -> Result<()> {
    let mut census = Census::begin(job);
    populate(engine, job, &mut census.addresses)?;
    census.end(job);
    hand_in(&census.addresses, job);
    Ok(())
}

/// The whole process counts. One actor on each core shows that all of them run.
pub fn engine(engine: &Engine, job: &Job) -> Result<()> {
    let idlers: Vec<_> = (0..job.cores)
        .map(|core| engine.spawn_on(core, move || Idler(core as u64 + 1)))
        .collect();
    settle(&idlers)?;
    job.race
        .record(|outcome| outcome.resident_bytes = resident_bytes());
    job.race.start();
    hand_in(&idlers, job);
    Ok(())
}

pub fn populate(engine: &Engine, job: &Job, idlers: &mut Vec<Addr<Idler>>) -> Result<()> {
    for batch in batches(job.units) {
        idlers.extend(batch.map(|number| engine.spawn(Idler(number))));
        settle(&idlers[idlers.len() - 1..])?;
    }
    Ok(())
}

fn hand_in(idlers: &[Addr<Idler>], job: &Job) {
    for idler in idlers {
        idler.send(HandIn(job.race.clone()));
    }
}
