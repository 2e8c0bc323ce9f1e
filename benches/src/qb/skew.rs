use anyhow::Result;
use qb_runtime::prelude::*;

use super::settle;
use crate::work::Job;
use crate::work::skew::Workshop;

#[event]
struct Work(u64);

#[actor]
struct Worker(Workshop);

#[actor]
impl Worker {
    #[on]
    fn work(&self, Work(number): Work) {
        self.0.work(number);
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let workshop = Workshop::new(job);
    let worker = move |_| Worker(workshop.clone());
    let pool = engine.pool(job.cores, Restart::on_failure(), worker);
    settle(pool.members())?;
    job.race.start();
    for number in 1..=job.units {
        pool.send(Work(number));
    }
    Ok(())
}
