use ractor::ActorRef;

use super::wiring::{Behaviour, spawn, tell};
use crate::on_tokio::arm_and_cancel;
use crate::work::Job;
use crate::work::timers::delay;

enum Alarm {
    Arm,
    Fired,
}

struct Sleeper(Job);

impl Behaviour for Sleeper {
    type Message = Alarm;

    async fn handle(&mut self, alarm: Alarm, this: ActorRef<Alarm>) {
        match alarm {
            Alarm::Arm => {
                let arm = |number| this.send_after(delay(number), || Alarm::Fired);
                arm_and_cancel(self.0.clone(), arm).await;
            }
            Alarm::Fired => self.0.race.abandon("a timer fired"),
        }
    }
}

pub async fn start(job: &Job) {
    tell(&spawn(Sleeper(job.clone())).await, Alarm::Arm);
}
