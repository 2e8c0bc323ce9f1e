//! How a thread waits: it spins, then yields, then sleeps.

use std::cell::Cell;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::Backoff;

const SPINS: u32 = 7;
const YIELDS: u32 = 4;
/// A yield that takes this long went to a thread that keeps the CPU.
const SLOW_YIELD: Duration = Duration::from_micros(500);
const PAUSE_AFTER_SLOW_YIELD: Duration = Duration::from_millis(250);

/// Blocks its thread until `waker` is called.
pub struct Parker {
    parker: parking::Parker,
    pub waker: Waker,
}

impl Parker {
    pub fn new() -> Self {
        let (parker, unparker) = parking::pair();
        Self {
            parker,
            waker: unparker.into(),
        }
    }

    pub fn park(&self, deadline: Option<Instant>) {
        // A core usually answers sooner than this thread could fall asleep and wake.
        let backoff = Backoff::new();
        for round in 0..SPINS + YIELDS {
            if self.parker.park_timeout(Duration::ZERO) {
                return;
            } else if round < SPINS {
                backoff.spin();
            } else if !try_yield() {
                break;
            }
        }
        match deadline {
            Some(deadline) => _ = self.parker.park_deadline(deadline),
            None => self.parker.park(),
        }
    }
}

/// `parking` leaves these out under loom. No model uses a `Parker`.
#[cfg(loom)]
trait TimedPark {
    fn park_timeout(&self, _: Duration) -> bool {
        unreachable!("loom has no time")
    }

    fn park_deadline(&self, _: Instant) -> bool {
        unreachable!("loom has no time")
    }
}

#[cfg(loom)]
impl TimedPark for parking::Parker {}

/// Yields the CPU, unless a recent yield was slow. Returns whether it did.
///
/// A thread that yields to a busy one loses a whole time slice, whereas one that sleeps is woken at once.
pub fn try_yield() -> bool {
    thread_local!(static PAUSED_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });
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
