//! Ping-pong on core 0, beside things that should cost it nothing.

use anyhow::Result;
use qb_runtime::prelude::*;

use super::{idle, rally};
use crate::work::Job;
use crate::work::idle::MANY_CORES;
use crate::work::rally::Flat;
use crate::work::timers::long_delay;

#[event(reply = Vec<()>)]
struct Greet(Vec<Addr<Neighbour>>);

#[event(reply = ())]
struct Hello;

#[event(reply = ())]
struct Arm(u64);

#[event]
struct Fired;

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

    #[on]
    fn arm(&self, Arm(timers): Arm, ctx: &mut Ctx<Self>) {
        for number in 1..=timers {
            ctx.after(long_delay(number), Fired);
        }
    }

    #[on]
    fn fired(&self, _: Fired, ctx: &mut Ctx<Self>) {
        ctx.fail("a timer fired");
    }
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
    engine.spawn(Neighbour).ask(Arm(job.units)).wait()?;
    rally::start::<Flat>(engine, job)
}
