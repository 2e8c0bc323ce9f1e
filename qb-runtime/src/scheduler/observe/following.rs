//! Which cores belong to an engine that follows its senders' spans. Any sender may ask, so it is kept away from the
//! cache lines that cores write.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::outcome::MAX_PORTS;

static BY_PORT: [AtomicBool; MAX_PORTS] = [const { AtomicBool::new(false) }; MAX_PORTS];
static EVER: AtomicBool = AtomicBool::new(false);

pub fn set(port: usize, follows: bool) {
    BY_PORT[port].store(follows, Ordering::Relaxed);
    EVER.fetch_or(follows, Ordering::Relaxed);
}

pub fn on_port(port: usize) -> bool {
    BY_PORT[port].load(Ordering::Relaxed)
}

/// Whether any engine of this process has followed spans.
#[inline]
pub fn anywhere() -> bool {
    EVER.load(Ordering::Relaxed)
}
