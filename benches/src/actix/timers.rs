//! Each timer is a Tokio task. Actix's own `notify_later` keeps timers in a list that every
//! `cancel_future` searches, which is quadratic here.

use actix::prelude::*;
use anyhow::Result;

use super::{Arbiters, declare};
use crate::on_tokio::arm_and_cancel;
use crate::work::Job;
use crate::work::race::Outcome;
use crate::work::timers::delay;

struct Arm;
struct Fired;

struct Sleeper(Job);

declare!(actors: Sleeper; Arm => (), Fired => ());

impl Handler<Arm> for Sleeper {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Arm, ctx: &mut Context<Self>) -> Self::Result {
        let sleeper = ctx.address();
        Box::pin(arm_and_cancel(self.0.clone(), move |number| {
            let sleeper = sleeper.clone();
            tokio::spawn(async move {
                tokio::time::sleep(delay(number)).await;
                sleeper.do_send(Fired);
            })
        }))
    }
}

impl Handler<Fired> for Sleeper {
    type Result = ();

    fn handle(&mut self, _: Fired, _: &mut Context<Self>) {
        self.0.race.abandon("a timer fired");
    }
}

pub fn run(arbiters: &Arbiters, job: &Job) -> Result<Outcome> {
    let sleeper = arbiters.spawn(0, Sleeper(job.clone()));
    sleeper.do_send(Arm);
    job.race.wait()
}
