//! Limits how often one kind of warning is logged.

use std::mem;
use std::time::{Duration, Instant};

const LINES_PER_WINDOW: u32 = 10;
const WINDOW: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LogLimit {
    window_start: Option<Instant>,
    lines: u32,
    left_out: u64,
}

impl LogLimit {
    /// If a line may be written now, how many were left out since the last one.
    pub fn admit(&mut self, now: Instant) -> Option<u64> {
        let is_in_window = |start| (start..start + WINDOW).contains(&now);
        if !self.window_start.is_some_and(is_in_window) {
            (self.window_start, self.lines) = (Some(now), 0);
        }
        if self.lines == LINES_PER_WINDOW {
            self.left_out += 1;
            return None;
        }
        self.lines += 1;
        Some(self.take_left_out())
    }

    pub fn take_left_out(&mut self) -> u64 {
        mem::take(&mut self.left_out)
    }
}
