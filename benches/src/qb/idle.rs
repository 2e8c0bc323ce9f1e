use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::idle::{Census, batches, resident_bytes};
use crate::work::{Job, Race, Workload};

#[event]
struct HandIn(Race);

#[event(reply = ())]
struct Consult(Addr<Idler>);

#[event(reply = u64)]
struct Number;

#[actor]
pub struct Idler(u64);

#[actor]
impl Idler {
    #[on]
    fn hand_in(&self, HandIn(race): HandIn) {
        race.finish(self.0);
    }

    #[on]
    async fn consult(&mut self, Consult(adviser): Consult) {
        self.0 += adviser.ask(Number).await.expect("the adviser answers");
    }

    #[on]
    fn number(&self, _: Number) -> u64 {
        self.0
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
    let adviser = engine.spawn(Idler(0));
    let spawn = |number| match job.workload {
        Workload::IdleSupervised => engine.supervise(Restart::on_failure(), move || Idler(number)),
        _ => engine.spawn(Idler(number)),
    };
    for batch in batches(job.units) {
        let first = idlers.len();
        idlers.extend(batch.map(spawn));
        settle(&idlers[idlers.len() - 1..])?;
        if job.workload == Workload::IdleAsync {
            let consult = |idler: &Addr<Idler>| idler.ask(Consult(adviser));
            ask::all(idlers[first..].iter().map(consult)).wait()?;
        }
    }
    Ok(())
}

fn hand_in(idlers: &[Addr<Idler>], job: &Job) {
    for idler in idlers {
        idler.send(HandIn(job.race.clone()));
    }
}
