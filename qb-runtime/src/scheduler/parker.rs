//! Blocks a plain thread until a waker is called.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use crossbeam_utils::Backoff;

use super::offer_cpu;

const SPINS: u32 = 7;
const YIELDS: u32 = 4;

pub struct Parker {
    bell: Arc<Bell>,
    pub waker: Waker,
}

struct Bell {
    is_rung: AtomicBool,
    thread: Thread,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.is_rung.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Parker {
    pub fn for_this_thread() -> Self {
        let bell = Arc::new(Bell {
            is_rung: AtomicBool::new(false),
            thread: thread::current(),
        });
        Self {
            waker: bell.clone().into(),
            bell,
        }
    }

    /// It may return early.
    pub fn park(&self, deadline: Option<Instant>) {
        // A core usually answers sooner than this thread could fall asleep and wake.
        let backoff = Backoff::new();
        for look in 0..SPINS + YIELDS {
            if self.bell.is_rung.load(Ordering::Relaxed) {
                break;
            } else if look < SPINS {
                backoff.spin();
            } else if !offer_cpu() {
                break;
            }
        }
        if !self.bell.is_rung.swap(false, Ordering::Acquire) {
            match deadline {
                Some(deadline) => {
                    thread::park_timeout(deadline.saturating_duration_since(Instant::now()))
                }
                None => thread::park(),
            }
        }
    }
}
