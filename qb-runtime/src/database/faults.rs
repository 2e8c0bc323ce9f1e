//! How far away a simulated store is, and whether its calls fail.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::backend::Backend;
use super::error::StoreError;
use super::write::{Commit, CommitError, Write};

/// One simulator's. It has a generator of its own, so that a store changes no other choice of the seed.
pub struct StoreFaults(Mutex<Settings>, pub Mutex<PowerCut>);

struct Settings {
    rng: Rng,
    /// The share of commits that fail.
    rate: f64,
    latency: Duration,
    is_cut_off: bool,
}

/// Counts the moments just before and just after each commit.
#[derive(Default)]
pub struct PowerCut {
    pub points: u64,
    pub at: Option<u64>,
}

impl Default for StoreFaults {
    fn default() -> Self {
        Self(
            Mutex::new(Settings {
                rng: Rng::with_seed(0),
                rate: 0.0,
                latency: Duration::ZERO,
                is_cut_off: false,
            }),
            Mutex::default(),
        )
    }
}

impl StoreFaults {
    pub fn seed(&self, seed: u64) {
        self.0.lock().rng.seed(!seed);
    }

    pub fn set_rate(&self, rate: f64) {
        self.0.lock().rate = rate;
    }

    pub fn set_latency(&self, latency: Duration) {
        self.0.lock().latency = latency;
    }

    /// Of one round trip.
    pub fn latency(&self) -> Duration {
        self.0.lock().latency
    }

    pub fn reach(&self) -> Result<(), StoreError> {
        match self.0.lock().is_cut_off {
            true => Err(StoreError::new("the simulator has cut the store off")),
            false => Ok(()),
        }
    }

    /// For each half of a commit: until it is applied, and from then until that is known.
    pub fn delay(&self) -> Duration {
        let settings = &mut *self.0.lock();
        settings.latency + Duration::from_micros(settings.rng.u64(100..2500))
    }

    /// A commit that fails says that it did nothing, or leaves that in doubt. Half of those in doubt were applied.
    pub(super) fn commit(
        &self,
        backend: &mut dyn Backend,
        writes: &[Arc<Write>],
    ) -> Result<Commit, CommitError> {
        self.reach()?;
        let Settings { rng, rate, .. } = &mut *self.0.lock();
        if rng.f64() >= *rate {
            return backend.commit(writes);
        }
        let error = StoreError::new("the simulator failed this commit");
        // One that was applied is confirmed by the next read, so an outage has none of those.
        let kinds = if *rate < 1.0 { 3 } else { 2 };
        let in_doubt = match rng.u8(..kinds) {
            0 => None,
            1 => Some(Commit::new(-1, Vec::new())),
            _ => Some(backend.commit(writes)?),
        };
        Err(CommitError { error, in_doubt })
    }
}

#[cfg(all(feature = "nats", feature = "postgres"))]
impl StoreFaults {
    pub fn set_cut_off(&self, is_cut_off: bool) {
        self.0.lock().is_cut_off = is_cut_off;
    }

    /// Whether a call for the leases fails, at the rate of commits. If so, after how long it is applied all the same, if ever.
    pub fn fail_call(&self) -> Option<Option<Duration>> {
        let Settings { rng, rate, .. } = &mut *self.0.lock();
        let late = Duration::from_millis(rng.u64(..3000));
        (rng.f64() < *rate).then(|| [None, Some(Duration::ZERO), Some(late)][rng.usize(..3)])
    }
}
