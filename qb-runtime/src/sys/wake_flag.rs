//! Folds many wake-ups of one future into one poll.

use crate::raw::sync::{AtomicBool, Ordering};

/// Set while a poll is on its way.
#[derive(Default)]
pub struct WakeFlag(AtomicBool);

impl WakeFlag {
    /// Returns whether the caller must arrange the poll.
    #[inline]
    pub fn set(&self) -> bool {
        !self.0.swap(true, Ordering::AcqRel)
    }

    /// Called just before the poll. It is a swap, so that the poll sees what every waker before it wrote.
    #[inline]
    pub fn clear(&self) {
        self.0.swap(false, Ordering::AcqRel);
    }
}
