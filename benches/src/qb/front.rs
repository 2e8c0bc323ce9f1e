//! The service has one core. The asking tasks have the next CPU, with a Tokio worker or a second core.

use anyhow::Result;
use qb_runtime::prelude::*;

use crate::on_tokio::workers;
use crate::work::front::{Chores, QUEUED_CHORES, Query, clients};
use crate::work::{Job, Workload};

#[event(reply = u64)]
struct Lookup(Query);

#[actor]
struct Service;

#[actor]
impl Service {
    #[on]
    fn lookup(&self, Lookup(query): Lookup) -> u64 {
        query.answer()
    }
}

#[event]
struct Chore;

#[actor]
struct Neighbour(Chores);

#[actor]
impl Neighbour {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        for _ in 0..QUEUED_CHORES {
            ctx.addr().send(Chore);
        }
    }

    #[on]
    fn chore(&self, _: Chore, ctx: &mut Ctx<Self>) {
        if self.0.do_one() {
            ctx.addr().send(Chore);
        }
    }
}

#[actor]
struct Clients {
    job: Job,
    service: Addr<Service>,
}

#[actor]
impl Clients {
    #[on_start]
    fn start(&self, ctx: &mut Ctx<Self>) {
        let service = self.service;
        for client in clients(&self.job, move |query| look_up(service, query)) {
            ask::future(client).on_reply(ctx, |_, ended, _| ended.expect("a client ends"));
        }
    }
}

async fn look_up(service: Addr<Service>, query: Query) -> u64 {
    let answer = service.ask(Lookup(query)).await;
    answer.expect("the service answers")
}

pub fn start_on_core(engine: &Engine, job: &Job) -> Result<()> {
    let service = engine.spawn_on(0, || Service);
    service.started().wait()?;
    let job = job.clone();
    engine.spawn_on(1, move || Clients { job, service });
    Ok(())
}

pub fn run(engine: &Engine, job: &Job) -> Result<()> {
    let runtime = workers(job, 1..2);
    let service = engine.spawn(Service);
    service.started().wait()?;
    let chores = Chores::default();
    if job.workload == Workload::FrontBusy {
        engine.spawn(Neighbour(chores.clone())).started().wait()?;
    }
    for client in clients(job, move |query| look_up(service, query)) {
        runtime.spawn(client);
    }
    let outcome = job.race.wait();
    chores.stop();
    outcome.map(drop)
}

/// The service, and the core for its clients.
fn start_service(engine: &Engine, job: &Job) -> Result<(Addr<Service>, usize)> {
    let service = engine.spawn_on(0, || Service);
    service.started().wait()?;
    Ok((service, job.core(1)))
}

pub fn run_on_cores(engine: &Engine, job: &Job) -> Result<()> {
    let (service, core) = start_service(engine, job)?;
    let all = Vec::from_iter(clients(job, move |query| look_up(service, query)));
    let spawn = async move {
        all.into_iter()
            .for_each(|client| drop(tokio::spawn(client)))
    };
    Ok(engine.spawn_task_on(core, || spawn).wait()?)
}

pub fn run_as_asks(engine: &Engine, job: &Job) -> Result<()> {
    let (service, core) = start_service(engine, job)?;
    let all = clients(job, move |query| look_up(service, query));
    ask::all(all.map(|client| engine.spawn_task_on(core, || client))).wait()?;
    Ok(())
}
