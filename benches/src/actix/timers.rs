//! Actix's own `notify_later` keeps timers in a list that every `cancel_future` searches, which is
//! quadratic here.

use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::on_tokio::run_timers;
use crate::work::race::Outcome;
use crate::work::{Job, Total, timers};

struct Fired(u64);

struct Sleeper(Total);

declare!(actors: Sleeper; Fired => ());

impl Handler<Fired> for Sleeper {
    type Result = ();

    fn handle(&mut self, Fired(number): Fired, _: &mut Context<Self>) {
        self.0.add(number);
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let sleeper = arbiters.spawn(0, Sleeper(timers::fired(job)));
    arbiters.settle();
    let own_sleeper = sleeper.clone();
    let fire = move |number| own_sleeper.do_send(Fired(number));
    arbiters.handle(0).spawn(run_timers(job.clone(), fire));
    job.race.wait()
}
