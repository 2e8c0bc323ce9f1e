//! Timers: an actor arms numbered timers. One in 100 fires, and it cancels the others. It adds up
//! the numbers of those that fired, and of those that the runtime says it cancelled.

use std::time::Duration;

use super::{Job, Total};

const FIRES_EVERY: u64 = 100;

#[inline]
pub fn fires(number: u64) -> bool {
    number % FIRES_EVERY == 1
}

#[inline]
pub fn delay(number: u64) -> Duration {
    if fires(number) {
        Duration::from_millis(1)
    } else {
        long_delay(number)
    }
}

/// Spread over a minute, and too far off to fire during a run.
#[inline]
pub fn long_delay(number: u64) -> Duration {
    Duration::from_millis(600_000 + number % 60_000)
}

/// Adds up the timers that fire.
pub fn fired(job: &Job) -> Total {
    Total::new(job.units.div_ceil(FIRES_EVERY), &job.race)
}

/// Cancels the timers that are not to fire, given all in order, and hands in their sum.
pub fn cancel<Timer>(job: &Job, timers: Vec<Timer>, mut cancel: impl FnMut(Timer) -> bool) {
    let mut sum = 0;
    for (number, timer) in (1..).zip(timers) {
        if !fires(number) && cancel(timer) {
            sum += number;
        }
    }
    job.race.finish(sum);
}
