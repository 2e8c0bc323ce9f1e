use std::time::Duration;

/// The pauses between the attempts of an [`ask::retry`](super::retry), or before the restarts of an actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    attempts: Option<u32>,
}

impl Backoff {
    /// Pauses for `min`, then twice as long each time, up to `max`.
    pub const fn exponential(min: Duration, max: Duration) -> Self {
        Self {
            first: min,
            longest: max,
            attempts: None,
        }
    }

    /// Pauses for `delay` each time.
    pub const fn fixed(delay: Duration) -> Self {
        Self::exponential(delay, delay)
    }

    /// Makes a retry give up after this many attempts in all. Without it a retry goes on until it succeeds.
    ///
    /// Restarts are bounded by [`Restart::limit`](crate::Restart::limit) instead.
    ///
    /// # Panics
    /// If `attempts` is zero.
    #[must_use]
    #[track_caller]
    pub const fn attempts(self, attempts: u32) -> Self {
        assert!(
            attempts > 0,
            "a retry makes at least one attempt: give 1 for no second try"
        );
        Self {
            attempts: Some(attempts),
            ..self
        }
    }

    /// The pause after this many failures in a row, from 1.
    pub(crate) fn delay(&self, failures: u32) -> Duration {
        // A pause that began at zero still has to grow.
        let base = if failures > 1 && self.first.is_zero() {
            Duration::from_micros(500)
        } else {
            self.first
        };
        let grown = (1..failures.min(64)).fold(base, |delay, _| delay.saturating_mul(2));
        grown.min(self.longest)
    }

    #[cfg(feature = "store")]
    pub(crate) fn has_limit(&self) -> bool {
        self.attempts.is_some()
    }

    pub(crate) fn is_spent(&self, failures: u32) -> bool {
        self.attempts.is_some_and(|attempts| failures >= attempts)
    }
}
