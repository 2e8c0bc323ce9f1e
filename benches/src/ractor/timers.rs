use ractor::ActorRef;

use super::wiring::{Behaviour, spawn, tell};
use crate::on_tokio::run_timers;
use crate::work::{Job, Total, timers};

struct Fired(u64);

struct Sleeper(Total);

impl Behaviour for Sleeper {
    type Message = Fired;

    async fn handle(&mut self, Fired(number): Fired, _: ActorRef<Fired>) {
        self.0.add(number);
    }
}

pub async fn start(job: &Job) {
    let sleeper = spawn(Sleeper(timers::fired(job))).await;
    let fire = move |number| tell(&sleeper, Fired(number));
    tokio::spawn(run_timers(job.clone(), fire));
}
