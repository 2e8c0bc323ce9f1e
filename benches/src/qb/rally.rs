use anyhow::Result;
use qb_runtime::prelude::*;

use crate::work::Job;
use crate::work::rally::Rally;

#[event]
struct Start;

#[event]
struct Ping(u64);

#[event]
struct Pong(u64);

#[actor]
struct Server<R: Rally> {
    rally: R,
    returner: Addr<Returner<R>>,
}

#[actor]
impl<R: Rally> Server<R> {
    #[on]
    fn start(&mut self, _: Start) {
        self.returner.send(Ping(self.rally.serve()));
    }

    #[on]
    fn pong(&mut self, Pong(number): Pong) {
        if let Some(next) = self.rally.returned(number) {
            self.returner.send(Ping(next));
        }
    }
}

#[actor]
struct Returner<R: Rally>(Addr<Server<R>>);

#[actor]
impl<R: Rally> Returner<R> {
    #[on]
    fn ping(&self, Ping(number): Ping) {
        self.0.send(Pong(number));
    }
}

pub fn start<R: Rally>(engine: &Engine, job: &Job) -> Result<()> {
    let slot = engine.reserve_on::<Server<R>>(0);
    let server = slot.addr();
    let returner = engine.spawn_on(job.core(1), move || Returner(server));
    returner.started().wait()?;
    let rally = R::new(job);
    slot.spawn(move || Server { rally, returner });
    server.send(Start);
    Ok(())
}
