//! Timers: an actor arms numbered timers, cancels them all, and adds up the numbers of those that
//! the runtime says it cancelled.

use std::time::Duration;

/// Spread over a minute, and too far off to fire during a run.
#[inline]
pub fn delay(number: u64) -> Duration {
    Duration::from_millis(600_000 + number % 60_000)
}
