use kameo::prelude::*;

use super::wiring::{spawn, tell};
use crate::on_tokio::run_timers;
use crate::work::{Job, Total, timers};

struct Fired(u64);

#[derive(Actor)]
struct Sleeper(Total);

impl Message<Fired> for Sleeper {
    type Reply = ();

    async fn handle(&mut self, Fired(number): Fired, _: &mut Context<Self, ()>) {
        self.0.add(number);
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let sleeper = spawn(Sleeper(timers::fired(job))).await;
    let own_sleeper = sleeper.clone();
    let fire = move |number| tell(&own_sleeper, Fired(number));
    tokio::spawn(run_timers(job.clone(), fire));
    sleeper
}
