use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// The clock of asks that run outside any engine.
pub static REAL_CLOCK: LazyLock<Clock> = LazyLock::new(Clock::real);

/// Nanoseconds on a [`Clock`]. Arithmetic saturates, at some 580 years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    pub const NEVER: Self = Self(u64::MAX);

    #[inline]
    #[must_use]
    pub fn after(self, delay: Duration) -> Self {
        Self(
            self.0
                .saturating_add(delay.as_nanos().try_into().unwrap_or(u64::MAX)),
        )
    }

    /// The first time after `now` that is a whole number of periods after this one.
    #[must_use]
    pub fn next_multiple(self, period: Duration, now: Self) -> Self {
        let period = Self::default().after(period).0.max(1);
        let periods = now.0.saturating_sub(self.0) / period + 1;
        Self(self.0.saturating_add(periods.saturating_mul(period)))
    }

    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// Real time, or time that moves only when it is told to.
#[derive(Clone)]
pub struct Clock {
    start: Instant,
    simulated: Option<Arc<Simulated>>,
}

#[derive(Default)]
struct Simulated {
    nanos: AtomicU64,
    /// What the system's clock read at some time, once that has been chosen.
    system_time: Mutex<Option<(Time, SystemTime)>>,
}

/// A simulated system's clock begins on 1 January 2025.
const SIMULATED_DATE: Duration = Duration::from_secs(1_735_689_600);

impl Clock {
    pub fn real() -> Self {
        Self {
            start: Instant::now(),
            simulated: None,
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        match &self.simulated {
            Some(simulated) => Time(simulated.nanos.load(Ordering::Relaxed)),
            None => Time::default().after(self.start.elapsed()),
        }
    }

    /// The system's clock, which may be set forwards or back.
    pub fn system_time(&self) -> SystemTime {
        let Some(simulated) = &self.simulated else {
            return SystemTime::now();
        };
        let start = (Time::default(), SystemTime::UNIX_EPOCH + SIMULATED_DATE);
        let (then, reading) = simulated.system_time.lock().unwrap_or(start);
        reading + self.now().since(then)
    }

    /// Has a simulated system's clock count from `start`, unless it has been set already.
    #[cfg(feature = "store")]
    pub fn begin_system_time_at(&self, start: SystemTime) {
        if let Some(simulated) = &self.simulated {
            simulated
                .system_time
                .lock()
                .get_or_insert((Time::default(), start));
        }
    }

    pub fn now_as_instant(&self) -> Instant {
        self.start + self.now().since(Time::default())
    }

    /// `None` for a time that is never reached.
    pub fn instant(&self, time: Time) -> Option<Instant> {
        self.start
            .checked_add(Duration::from_nanos(time.0))
            .filter(|_| time != Time::NEVER)
    }
}

#[cfg(feature = "testkit")]
impl Clock {
    pub fn simulated() -> Self {
        Self {
            start: Instant::now(),
            simulated: Some(Arc::default()),
        }
    }

    pub fn is_simulated(&self) -> bool {
        self.simulated.is_some()
    }

    pub fn advance_to(&self, time: Time) {
        if let Some(simulated) = &self.simulated {
            simulated.nanos.fetch_max(time.0, Ordering::Relaxed);
        }
    }

    pub fn set_system_time(&self, reading: SystemTime) {
        if let Some(simulated) = &self.simulated {
            *simulated.system_time.lock() = Some((self.now(), reading));
        }
    }
}
