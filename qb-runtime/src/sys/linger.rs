//! A short spin, for a thread that would otherwise fall asleep just before its answer comes.

use std::cell::Cell;
use std::hint;
use std::time::{Duration, Instant};

/// About the CPU time that it takes to put a thread to sleep and wake it.
const LONGEST: Duration = Duration::from_micros(5);
const SPINS_BETWEEN_CLOCKS: u32 = 16;
const MOST_SKIPPED: u32 = 255;

/// After each spin in vain, a thread skips about twice as many as after the one before.
struct Linger {
    to_skip: Cell<u32>,
    last_skipped: Cell<u32>,
    /// It has spun, and no future has been polled again since. A task that starts several must not wait for each in turn.
    has_spun: Cell<bool>,
}

thread_local!(static LINGER: Linger = const { Linger::new() });

impl Linger {
    const fn new() -> Self {
        Self {
            to_skip: Cell::new(0),
            last_skipped: Cell::new(0),
            has_spun: Cell::new(false),
        }
    }

    fn until(&self, is_done: impl Fn() -> bool) {
        if self.has_spun.replace(true) {
            return;
        }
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
    LINGER.with(|linger| linger.until(is_done));
}

/// A future that has yielded is polled again on this thread, which lets the next one linger.
#[inline]
pub fn allow_lingering() {
    LINGER.with(|linger| linger.has_spun.set(false));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spins(is_done: bool) -> bool {
        let has_looked = Cell::new(false);
        linger(|| {
            has_looked.set(true);
            is_done
        });
        has_looked.get()
    }

    #[test]
    fn of_several_that_start_together_only_the_first_spins() {
        for _ in 0..2 {
            allow_lingering();
            assert_eq!([true; 3].map(spins), [true, false, false]);
        }
    }

    #[test]
    fn spins_in_vain_become_rare_and_one_that_succeeds_brings_them_back() {
        let spins = |is_done| {
            allow_lingering();
            spins(is_done)
        };
        let in_vain: Vec<_> = (0..1000).filter(|_| spins(false)).collect();
        assert_eq!(in_vain, [0, 2, 6, 14, 30, 62, 126, 254, 510, 766]);
        assert_eq!((0..100).position(|_| spins(true)), Some(22));
        assert!((0..100).all(|_| spins(true)));
    }
}
