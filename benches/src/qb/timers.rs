use anyhow::Result;
use qb_runtime::TimerId;
use qb_runtime::prelude::*;

use crate::work::timers::{self, delay};
use crate::work::{Job, Total};

#[event]
struct Arm;

#[event]
struct Cancel(Vec<TimerId>);

#[event]
struct Fired(u64);

#[actor]
struct Sleeper {
    job: Job,
    fired: Total,
}

#[actor]
impl Sleeper {
    #[on]
    fn arm(&self, _: Arm, ctx: &mut Ctx<Self>) {
        self.job.race.start();
        let armed = (1..=self.job.units)
            .map(|number| ctx.after(delay(number), Fired(number)))
            .collect();
        ctx.addr().send(Cancel(armed));
    }

    #[on]
    fn cancel(&self, Cancel(armed): Cancel, ctx: &mut Ctx<Self>) {
        timers::cancel(&self.job, armed, |timer| ctx.cancel(timer));
    }

    #[on]
    fn fired(&mut self, Fired(number): Fired) {
        self.fired.add(number);
    }
}

pub fn start(engine: &Engine, job: &Job) -> Result<()> {
    let sleeper = Sleeper {
        job: job.clone(),
        fired: timers::fired(job),
    };
    engine.spawn(sleeper).send(Arm);
    Ok(())
}
