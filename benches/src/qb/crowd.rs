//! Ping-pong on core 0, beside things that should cost it nothing.

use anyhow::Result;
use qb_runtime::prelude::*;

use super::timers::{Arm, Sleeper};
use super::{idle, rally};
use crate::work::Job;
use crate::work::idle::MANY_CORES;
use crate::work::rally::Flat;

#[event(reply = Vec<()>)]
struct Greet(Vec<Addr<Neighbour>>);

#[event(reply = ())]
struct Hello;

#[actor]
struct Neighbour;

#[actor]
impl Neighbour {
    #[on]
    fn greet(&self, Greet(others): Greet) -> impl Ask<Reply = Vec<()>> {
        ask::all(others.into_iter().map(|other| other.ask(Hello)))
    }

    #[on]
    fn hello(&self, _: Hello) {}
}

/// Each other core exchanges an event with core 0 first, so that the queues between them exist.
pub fn silent_cores(engine: &Engine, job: &Job) -> Result<()> {
    let others = (1..MANY_CORES)
        .map(|core| engine.spawn_on(core, || Neighbour))
        .collect();
    engine.spawn_on(0, || Neighbour).ask(Greet(others)).wait()?;
    rally::start::<Flat>(engine, job)
}

pub fn idle_actors(engine: &Engine, job: &Job) -> Result<()> {
    idle::populate(engine, job, &mut Vec::new())?;
    rally::start::<Flat>(engine, job)
}

pub fn armed_timers(engine: &Engine, job: &Job) -> Result<()> {
    engine.spawn(Sleeper(job.clone())).ask(Arm).wait()?;
    rally::start::<Flat>(engine, job)
}
