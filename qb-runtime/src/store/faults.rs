//! How long a simulated commit takes, and whether it fails.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::backend::Backend;
use super::error::StoreError;
use super::write::{Commit, CommitError, Write};

/// One simulator's. It has a generator of its own, so that a store changes no other choice of the seed.
pub struct CommitFaults(Mutex<(Rng, f64)>);

impl Default for CommitFaults {
    fn default() -> Self {
        Self(Mutex::new((Rng::with_seed(0), 0.0)))
    }
}

impl CommitFaults {
    pub fn seed(&self, seed: u64) {
        self.0.lock().0.seed(!seed);
    }

    pub fn set_rate(&self, rate: f64) {
        self.0.lock().1 = rate;
    }

    /// For each half of a commit: until it is applied, and from then until that is known.
    pub(super) fn delay(&self) -> Duration {
        Duration::from_micros(self.0.lock().0.u64(100..2500))
    }

    /// A commit that fails says that it did nothing, or leaves that in doubt. Half of those in doubt were applied.
    pub(super) fn commit(
        &self,
        backend: &mut dyn Backend,
        writes: &[Arc<Write>],
    ) -> Result<Commit, CommitError> {
        let (rng, rate) = &mut *self.0.lock();
        if rng.f64() >= *rate {
            return backend.commit(writes);
        }
        let error = StoreError::new("the simulator failed this commit");
        // One that was applied is confirmed by the next read, so an outage has none of those.
        let kinds = if *rate < 1.0 { 3 } else { 2 };
        let in_doubt = match rng.u8(..kinds) {
            0 => None,
            1 => Some(Commit {
                number: -1,
                conflicts: Vec::new(),
            }),
            _ => Some(backend.commit(writes)?),
        };
        Err(CommitError { error, in_doubt })
    }
}
