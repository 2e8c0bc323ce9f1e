//! A short spin, for a thread that would otherwise fall asleep just before its answer comes.

use std::cell::Cell;
use std::hint;
use std::time::{Duration, Instant};

/// About the CPU time that it takes to put a thread to sleep and wake it.
const LONGEST: Duration = Duration::from_micros(5);
const SPINS_BETWEEN_CLOCKS: u32 = 16;
const MOST_SKIPPED: u32 = 255;

/// After each spin in vain, a thread skips about twice as many as after the one before.
#[derive(Default)]
struct Linger {
    to_skip: Cell<u32>,
    last_skipped: Cell<u32>,
}

impl Linger {
    fn until(&self, is_done: impl Fn() -> bool) {
        if let Some(left) = self.to_skip.get().checked_sub(1) {
            return self.to_skip.set(left);
        }
        let mut began = None;
        loop {
            for _ in 0..SPINS_BETWEEN_CLOCKS {
                if is_done() {
                    return self.last_skipped.set(0);
                }
                hint::spin_loop();
            }
            let now = Instant::now();
            if now - *began.get_or_insert(now) >= LONGEST {
                self.last_skipped
                    .update(|count| (2 * count + 1).min(MOST_SKIPPED));
                return self.to_skip.set(self.last_skipped.get());
            }
        }
    }
}

/// Spins until `is_done`, for a few microseconds at most, unless that has lately been in vain on this thread.
pub fn linger(is_done: impl Fn() -> bool) {
    thread_local!(static LINGER: Linger = Linger::default());
    LINGER.with(|linger| linger.until(is_done));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spins_in_vain_become_rare_and_one_that_succeeds_brings_them_back() {
        let linger = Linger::default();
        let spins = |is_done| {
            let has_looked = Cell::new(false);
            linger.until(|| {
                has_looked.set(true);
                is_done
            });
            has_looked.get()
        };
        let in_vain: Vec<_> = (0..1000).filter(|_| spins(false)).collect();
        assert_eq!(in_vain, [0, 2, 6, 14, 30, 62, 126, 254, 510, 766]);
        assert_eq!((0..100).position(|_| spins(true)), Some(22));
        assert!((0..100).all(|_| spins(true)));
    }
}
