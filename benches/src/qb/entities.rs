//! Asks to entities, the same asks to addresses, and the memory of an awake entity.

use std::time::Duration;

use anyhow::{Result, ensure};
use qb_runtime::prelude::*;
use qb_runtime::{Entities, Entity};

use crate::work::idle::{Census, batches};
use crate::work::{Job, Race, Requests, Workload};

const ASKS_PER_TARGET: u64 = 10;
const IN_FLIGHT: u64 = 256;
/// While keys pass through, each wake beyond these puts another entity to sleep.
const MAX_AWAKE: usize = 1_000;

/// The answer is the number in it.
#[event(reply = u64)]
struct Visit(u64);

#[event]
struct HandIn(Race);

#[actor]
struct Host {
    last: u64,
}

#[actor]
impl Host {
    #[on]
    fn visit(&mut self, Visit(number): Visit) -> u64 {
        self.last = number;
        number
    }

    #[on]
    fn hand_in(&self, HandIn(race): HandIn) {
        race.finish(self.last);
    }
}

#[event]
struct Begin;

/// `ask` makes the request of a number.
#[actor]
struct Visitor<F> {
    requests: Requests,
    ask: F,
}

#[actor]
impl<F: FnMut(u64) -> Q + 'static, Q: Ask<Reply = u64>> Visitor<F> {
    #[on]
    fn begin(&mut self, _: Begin, ctx: &mut Ctx<Self>) {
        for number in self.requests.start(IN_FLIGHT) {
            self.visit(number, ctx);
        }
    }

    fn visit(&mut self, number: u64, ctx: &mut Ctx<Self>) {
        (self.ask)(number).on_reply(ctx, |visitor, answer, ctx| {
            if let Some(next) = visitor.requests.answered(answer.expect("the host answers")) {
                visitor.visit(next, ctx);
            }
        });
    }
}

fn visit<Q: Ask<Reply = u64>>(
    engine: &Engine,
    job: &Job,
    ask: impl FnMut(u64) -> Q + Send + 'static,
) {
    let requests = Requests::new(job.units, &job.race);
    engine.spawn_on(0, || Visitor { requests, ask }).send(Begin);
}

fn hosts(engine: &Engine, max_awake: usize) -> Result<Entities<Host>> {
    let hosts = engine.entities("hosts").idle(Duration::from_secs(3600));
    Ok(hosts
        .max_awake(max_awake)
        .start(|_: Entity<Host>| Host { last: 0 })?)
}

/// Wakes the keys from 1, each with its number.
fn wake(hosts: &Entities<Host>, count: u64) -> Result<()> {
    for batch in batches(count) {
        ask::all(batch.map(|key| hosts.get(key).ask(Visit(key)))).wait()?;
    }
    ensure!(hosts.awake() as u64 == count, "some entities went to sleep");
    Ok(())
}

/// The key is made for each ask, as a server makes it for each request.
pub fn at_random(engine: &Engine, job: &Job) -> Result<()> {
    let targets = job.units.div_ceil(ASKS_PER_TARGET);
    let mut random = fastrand::Rng::with_seed(0);
    if job.workload == Workload::Entities {
        let hosts = hosts(engine, usize::MAX)?;
        wake(&hosts, targets)?;
        visit(engine, job, move |number| {
            hosts.get(random.u64(1..=targets)).ask(Visit(number))
        });
    } else {
        let spawn = |index| engine.spawn_on(job.core(index), || Host { last: 0 });
        let hosts: Vec<_> = (0..targets as usize).map(spawn).collect();
        hosts.chunks(1_000).try_for_each(super::settle)?;
        visit(engine, job, move |number| {
            hosts[random.usize(..hosts.len())].ask(Visit(number))
        });
    }
    Ok(())
}

pub fn passing_through(engine: &Engine, job: &Job) -> Result<()> {
    let hosts = hosts(engine, MAX_AWAKE)?;
    let asked = hosts.clone();
    visit(engine, job, move |key| asked.get(key).ask(Visit(key)));
    job.race.wait()?;
    let most = MAX_AWAKE + IN_FLIGHT as usize;
    ensure!(hosts.awake() <= most, "the entities did not go to sleep");
    Ok(())
}

pub fn idle(engine: &Engine, job: &Job) -> Result<()> {
    let hosts = hosts(engine, usize::MAX)?;
    // Entities need no list of addresses.
    let census = Census::<()>::begin(job);
    wake(&hosts, job.units)?;
    census.end(job);
    for key in 1..=job.units {
        hosts.get(key).send(HandIn(job.race.clone()));
    }
    Ok(())
}
