//! The calling thread as a producer and as an asker.

use anyhow::Result;
use qb_runtime::prelude::*;

use super::stream::{Add, Consumer};
use crate::work::{Job, Total};

#[event(reply = u64)]
struct Echo(u64);

#[actor]
struct Mirror;

#[actor]
impl Mirror {
    #[on]
    fn echo(&self, Echo(number): Echo) -> u64 {
        number
    }
}

pub fn send(engine: &Engine, job: &Job) -> Result<()> {
    let consumer = engine.spawn(Consumer(Total::new(job.units, &job.race)));
    consumer.started().wait()?;
    job.race.start();
    for number in 1..=job.units {
        consumer.send(Add(number));
    }
    Ok(())
}

pub fn ask(engine: &Engine, job: &Job) -> Result<()> {
    let mirror = engine.spawn(Mirror);
    mirror.started().wait()?;
    job.race.start();
    let answers = (1..=job.units).map(|number| mirror.ask(Echo(number)).wait());
    job.race.finish(answers.sum::<Result<_, _>>()?);
    Ok(())
}
