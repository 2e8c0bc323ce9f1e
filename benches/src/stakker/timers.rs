use std::time::Duration;

use stakker::{CX, FixedTimerKey, Stakker, actor, after, call, ret_nop};

use super::drain;
use crate::work::Job;
use crate::work::timers::delay;

struct Sleeper(Job);

impl Sleeper {
    fn init(_: CX![], job: Job) -> Option<Self> {
        Some(Self(job))
    }

    fn arm(&mut self, cx: CX![]) {
        self.0.race.start();
        let timers = (1..=self.0.units)
            .map(|number| after!(delay(number), [cx], fired()))
            .collect();
        call!([cx], cancel(timers));
    }

    fn cancel(&mut self, cx: CX![], timers: Vec<FixedTimerKey>) {
        let cancelled = (1..).zip(timers).filter(|&(_, timer)| cx.timer_del(timer));
        self.0
            .race
            .finish(cancelled.map(|(number, _)| number).sum());
    }

    fn fired(&mut self, _: CX![]) {
        self.0.race.abandon("a timer fired");
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let sleeper = actor!(stakker, Sleeper::init(job.clone()), ret_nop!());
    call!([sleeper], arm());
    drain(stakker);
}
