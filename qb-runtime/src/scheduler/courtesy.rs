//! Yielding the CPU while waiting, for as long as that is cheaper than sleeping.
//!
//! A thread that yields to one that never rests loses a whole time slice, whatever arrives
//! meanwhile. One that sleeps instead is woken at once.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// A yield that takes this long went to a thread that keeps the CPU.
const SLOW_YIELD: Duration = Duration::from_micros(500);
const PAUSE_AFTER_SLOW_YIELD: Duration = Duration::from_millis(250);

thread_local!(static PAUSED_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });

/// Lets another thread run, unless that has lately cost too much. Returns whether it did.
pub fn offer_cpu() -> bool {
    let before = Instant::now();
    if PAUSED_UNTIL.get().is_some_and(|until| before < until) {
        return false;
    }
    thread::yield_now();
    let after = Instant::now();
    if after - before >= SLOW_YIELD {
        PAUSED_UNTIL.set(Some(after + PAUSE_AFTER_SLOW_YIELD));
    }
    true
}
