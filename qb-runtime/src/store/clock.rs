//! The time in which reminders are due, which goes on while no program runs.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use crate::sys::{Clock, Time};

/// Microseconds since 1970. It is never 0, which stands for "at once".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const AT_ONCE: Self = Self(0);

    pub(super) fn of_system() -> Self {
        Self(1).after(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    /// Rounded up, so that nothing is due early.
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self(
            self.0.saturating_add(
                delay
                    .as_nanos()
                    .div_ceil(1000)
                    .try_into()
                    .unwrap_or(i64::MAX),
            ),
        )
    }

    pub(super) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

pub enum StoreClock {
    /// The latest reading, so that it never goes back when the system's clock is set.
    System(AtomicI64),
    Simulated {
        start: Timestamp,
        clock: Clock,
    },
}

impl StoreClock {
    pub fn now(&self) -> Timestamp {
        match self {
            Self::System(latest) => {
                let now = Timestamp::of_system().0;
                Timestamp(latest.fetch_max(now, Ordering::Relaxed).max(now))
            }
            Self::Simulated { start, clock } => start.after(clock.now().since(Time::default())),
        }
    }
}
