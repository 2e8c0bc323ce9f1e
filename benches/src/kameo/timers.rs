use kameo::prelude::*;

use super::wiring::{spawn, tell};
use crate::on_tokio::arm_and_cancel;
use crate::work::Job;
use crate::work::timers::delay;

struct Arm;
struct Fired;

#[derive(Actor)]
struct Sleeper(Job);

impl Message<Arm> for Sleeper {
    type Reply = ();

    async fn handle(&mut self, _: Arm, ctx: &mut Context<Self, ()>) {
        let sleeper = ctx.actor_ref();
        arm_and_cancel(self.0.clone(), |number| {
            sleeper.tell(Fired).send_after(delay(number))
        })
        .await;
    }
}

impl Message<Fired> for Sleeper {
    type Reply = ();

    async fn handle(&mut self, _: Fired, _: &mut Context<Self, ()>) {
        self.0.race.abandon("a timer fired");
    }
}

pub async fn start(job: &Job) -> impl Sized {
    let sleeper = spawn(Sleeper(job.clone())).await;
    tell(&sleeper, Arm);
    sleeper
}
