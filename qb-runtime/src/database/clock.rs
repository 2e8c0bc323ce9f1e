//! The system's time, in which reminders are due because it goes on while no program runs.

use std::time::{Duration, SystemTime};

use crate::sys::Clock;

/// A smaller difference between the system's clock and the monotonic one may come from reading them in turn.
const SMALLEST_STEP: Duration = Duration::from_millis(20);

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

fn micros(duration: Duration) -> i64 {
    duration
        .as_nanos()
        .div_ceil(1000)
        .try_into()
        .unwrap_or(i64::MAX)
}

impl Timestamp {
    /// The `due` of an event that has no time of its own.
    pub const NONE: Self = Self(0);
    /// Whatever the clock says, an event with this time is due.
    pub const EARLIEST: Self = Self(1);
    pub const NEVER: Self = Self(i64::MAX);

    pub fn now(clock: &Clock) -> Self {
        Self::at(clock.system_time())
    }

    pub fn at(time: SystemTime) -> Self {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH);
        Self::NONE
            .after(since_1970.unwrap_or_default())
            .max(Self::EARLIEST)
    }

    pub fn as_system_time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.since(Self::NONE)
    }

    /// Rounded up, so that nothing is due early.
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self(self.0.saturating_add(micros(delay)))
    }

    #[must_use]
    pub fn before(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

/// Notices when the system's clock is set back.
#[derive(Default)]
pub struct StepDetector {
    /// What the system's clock read, by the last look at it, when the monotonic one began.
    origin: Timestamp,
}

impl StepDetector {
    /// By how much the clock has been set back since the last call.
    pub fn step_back(&mut self, clock: &Clock) -> Option<Duration> {
        let (before, now, after) = (clock.now(), Timestamp::now(clock), clock.now());
        // The thread was preempted between the readings.
        if after.since(before) > SMALLEST_STEP / 2 {
            return self.step_back(clock);
        }
        let origin = now.before(after.since(Default::default()));
        let step = std::mem::replace(&mut self.origin, origin).since(origin);
        (step >= SMALLEST_STEP).then_some(step)
    }
}
