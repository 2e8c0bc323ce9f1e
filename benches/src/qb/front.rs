//! The engine has one core, and the asking tasks have one Tokio worker on the next CPU.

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

pub fn run(engine: &Engine, job: &Job) -> Result<()> {
    let runtime = workers(job, 1..2);
    let service = engine.spawn(Service);
    service.started().wait()?;
    let chores = Chores::default();
    if job.workload == Workload::FrontBusy {
        engine.spawn(Neighbour(chores.clone())).started().wait()?;
    }
    let ask = move |query| async move {
        let answer = service.ask(Lookup(query)).await;
        answer.expect("the service answers")
    };
    for client in clients(job, ask) {
        runtime.spawn(client);
    }
    let outcome = job.race.wait();
    chores.stop();
    outcome.map(drop)
}
