use std::time::Duration;

use crate::ask::Backoff;

/// What follows the failure of a supervised actor. Whatever the policy, its panic never stops its core.
///
/// A restart keeps the address, the name, the watchers and the waiting events. The event that failed is not retried.
///
/// # Example
#[doc = with_prelude!()]
/// #[event(reply = u64)]
/// struct Crash;
///
/// #[actor]
/// struct Fragile;
///
/// #[actor]
/// impl Fragile {
///     #[on]
///     fn crash(&self, _: Crash) -> Result<u64, qb_runtime::BoxError> {
///         Err("out of order".into())
///     }
/// }
///
/// let engine = Engine::builder().start()?;
/// let policy = Restart::on_failure().limit(1, Duration::from_secs(60));
/// let fragile = engine.supervise(policy, || Fragile);
/// assert!(fragile.ask(Crash).wait().is_err()); // restarts
/// assert!(fragile.ask(Crash).wait().is_err()); // is past its limit
/// assert!(fragile.stopped().wait()?.failure().is_some());
/// assert_eq!(engine.stats().restarts(), 1);
#[doc = end_example!()]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Restart {
    pub(super) restarts: bool,
    pub(super) limit: u32,
    pub(super) window: Duration,
    pub(super) backoff: Option<Backoff>,
    pub(super) scope: RestartScope,
    pub(super) give_up: GiveUp,
    pub(super) health_check: Option<HealthCheck>,
    pub(super) watchdog: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct HealthCheck {
    pub every: Duration,
    pub timeout: Duration,
}

/// Which siblings restart with an actor that has failed.
///
/// Siblings are the supervised children of one parent, or of the engine. Their `on_stop` sees `Exit::Killed`, and those
/// under [`Restart::never`] are left alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RestartScope {
    /// None.
    #[default]
    OneForOne,
    /// All.
    OneForAll,
    /// Those that were spawned after it.
    RestForOne,
}

/// What happens when an actor cannot be restarted: it is past its limit, or its core has failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GiveUp {
    /// Its parent fails with that failure as the cause. At the top, the failure goes into the `RunReport`.
    #[default]
    Escalate,
    /// It stays stopped, and nothing else happens.
    Stop,
}

impl Restart {
    /// Restarts the actor at once after each failure, at most 5 times in 10 seconds.
    pub const fn on_failure() -> Self {
        Self {
            restarts: true,
            limit: 5,
            window: Duration::from_secs(10),
            backoff: None,
            scope: RestartScope::OneForOne,
            give_up: GiveUp::Escalate,
            health_check: None,
            watchdog: None,
        }
    }

    /// Only contains a failure: the actor stops, and its core and its parent go on.
    pub const fn never() -> Self {
        Self {
            restarts: false,
            give_up: GiveUp::Stop,
            ..Self::on_failure()
        }
    }

    /// Gives up on a failure that would be one more than `restarts` within `window`.
    pub const fn limit(self, restarts: u32, window: Duration) -> Self {
        Self {
            limit: restarts,
            window,
            ..self
        }
    }

    /// Pauses before each restart, for longer as failures follow each other.
    ///
    /// The pause begins again at its shortest once a value has lived for the limit's window.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// # use std::time::Duration;
    /// let pauses = qb_runtime::Backoff::exponential(Duration::from_millis(10), Duration::from_secs(5));
    /// let patient = engine.supervise(Restart::on_failure().backoff(pauses), || Counter(1));
    /// assert_eq!(patient.ask(Get).wait()?, 1);
    #[doc = end_example!()]
    pub const fn backoff(self, backoff: Backoff) -> Self {
        Self {
            backoff: Some(backoff),
            ..self
        }
    }

    /// Which siblings restart with this actor when it fails.
    pub const fn scope(self, scope: RestartScope) -> Self {
        Self { scope, ..self }
    }

    /// What happens when it cannot be restarted.
    pub const fn give_up(self, give_up: GiveUp) -> Self {
        Self { give_up, ..self }
    }

    /// Pings the actor `every` so often, and fails it if the ping waits for longer than `timeout`.
    ///
    /// That catches an actor that hangs, and also one that is merely backlogged; [`watchdog`](Self::watchdog) spares the
    /// second. A handler that blocks its whole core cannot be interrupted:
    /// see [`Builder::on_stall`](crate::Builder::on_stall).
    ///
    /// # Panics
    /// If `every` is zero.
    #[track_caller]
    pub const fn health_check(self, every: Duration, timeout: Duration) -> Self {
        assert!(
            !every.is_zero(),
            "a health check with a period of zero would never let its core rest: give a longer one"
        );
        Self {
            health_check: Some(HealthCheck { every, timeout }),
            ..self
        }
    }

    /// Fails the actor when one async handler, or an async `on_start`, runs for longer than `limit`.
    ///
    /// Time that events spend waiting does not count. A handler that blocks its whole core cannot be interrupted: see
    /// [`Builder::on_stall`](crate::Builder::on_stall).
    pub const fn watchdog(self, limit: Duration) -> Self {
        Self {
            watchdog: Some(limit),
            ..self
        }
    }

    pub(crate) fn backs_off(&self) -> bool {
        self.backoff.is_some()
    }
}

impl Default for Restart {
    fn default() -> Self {
        Self::on_failure()
    }
}
