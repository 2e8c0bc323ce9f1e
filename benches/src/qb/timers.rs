use anyhow::Result;
use qb_runtime::TimerId;
use qb_runtime::prelude::*;

use crate::work::Job;
use crate::work::timers::delay;

#[event]
struct ArmAndCancel;

#[event]
struct Cancel(Vec<TimerId>);

#[event(reply = Vec<TimerId>)]
pub struct Arm;

#[event]
struct Fired;

#[actor]
pub struct Sleeper(pub Job);

#[actor]
impl Sleeper {
    #[on]
    fn arm_and_cancel(&self, _: ArmAndCancel, ctx: &mut Ctx<Self>) {
        self.0.race.start();
        let timers = self.arm(Arm, ctx);
        ctx.addr().send(Cancel(timers));
    }

    #[on]
    fn arm(&self, _: Arm, ctx: &mut Ctx<Self>) -> Vec<TimerId> {
        (1..=self.0.units)
            .map(|number| ctx.after(delay(number), Fired))
            .collect()
    }

    #[on]
    fn cancel(&self, Cancel(timers): Cancel, ctx: &mut Ctx<Self>) {
        let cancelled = (1..).zip(timers).filter(|&(_, timer)| ctx.cancel(timer));
        self.0
            .race
            .finish(cancelled.map(|(number, _)| number).sum());
    }

    #[on]
    fn fired(&self, _: Fired) {
        self.0.race.abandon("a timer fired");
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    engine.spawn(Sleeper(job.clone())).send(ArmAndCancel);
    Ok(())
}
