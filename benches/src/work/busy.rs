//! Work that takes a known time.

use std::hint;
use std::time::{Duration, Instant};

/// Keeps this thread's CPU. Sleeps and timers are too coarse for microseconds.
pub fn spin_for(length: Duration) {
    let end = Instant::now() + length;
    while Instant::now() < end {
        hint::spin_loop();
    }
}
