use std::thread;
use std::time::{Duration, Instant};

use stakker::{CX, FixedTimerKey, Stakker, actor, after, call, ret_nop};

use super::drain;
use crate::work::timers::{self, delay};
use crate::work::{Job, Total};

struct Sleeper {
    job: Job,
    fired: Total,
}

impl Sleeper {
    fn init(_: CX![], job: Job) -> Option<Self> {
        let fired = timers::fired(&job);
        Some(Self { job, fired })
    }

    fn arm(&mut self, cx: CX![]) {
        self.job.race.start();
        let armed = (1..=self.job.units)
            .map(|number| after!(delay(number), [cx], fired(number)))
            .collect();
        call!([cx], cancel(armed));
    }

    fn cancel(&mut self, cx: CX![], armed: Vec<FixedTimerKey>) {
        timers::cancel(&self.job, armed, |timer| cx.timer_del(timer));
    }

    fn fired(&mut self, _: CX![], number: u64) {
        self.fired.add(number);
    }
}

pub fn run(stakker: &mut Stakker, job: &Job) {
    let sleeper = actor!(stakker, Sleeper::init(job.clone()), ret_nop!());
    call!([sleeper], arm());
    drain(stakker);
    while let Some(wait) = stakker.next_wait(Instant::now()) {
        thread::sleep(wait);
        drain(stakker);
    }
}
