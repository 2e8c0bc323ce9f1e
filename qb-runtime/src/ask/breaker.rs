//! Circuit breakers.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Waits};
use crate::scheduler::Signal;
use crate::sys::Clock;

/// Spares a target that keeps failing, and its askers the wait. Its clones are one breaker.
///
/// After some failures in a row it opens: asks that go [`through`](super::Ask::through) it fail at once as `Unavailable`.
/// After a pause it lets one through, whose result closes it or begins another pause. In the simulator the pause is virtual.
///
/// A timeout or a deadline is a failure wherever it stands in the ask. `Refused` is none, and nor is being cancelled.
///
/// # Example
#[doc = with_counter!()]
/// # use std::time::Duration;
/// use qb_runtime::{AskErrorKind, Breaker};
///
/// let breaker = Breaker::new(2, Duration::from_secs(3600));
/// counter.stop();
/// let kinds = [(); 3].map(|()| counter.ask(Get).through(&breaker).wait().unwrap_err().kind());
/// assert_eq!(kinds, [AskErrorKind::Gone, AskErrorKind::Gone, AskErrorKind::Unavailable]);
#[doc = end_example!()]
#[derive(Clone)]
pub struct Breaker(Arc<Circuit>);

struct Circuit {
    max_failures: u32,
    pause: Duration,
    state: Mutex<State>,
}

struct State {
    position: Position,
    /// How often it has opened. An ask that was let through before the last time has no say.
    openings: u64,
}

#[derive(Clone, Copy, Debug)]
enum Position {
    Closed {
        failures: u32,
    },
    Open {
        since: Instant,
    },
    /// One ask has been let through, and has not ended.
    HalfOpen {
        since: Instant,
    },
}

#[derive(Clone, Copy)]
enum Verdict {
    Success,
    Refusal,
    Failure,
    Cancelled,
}

impl Breaker {
    /// A breaker that opens after this many `failures` in a row, for `pause` at a time.
    ///
    /// # Panics
    /// If `failures` is zero.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// let breaker = qb_runtime::Breaker::new(5, Duration::from_secs(10));
    /// assert_eq!(ask::ready(7).through(&breaker).wait()?, 7);
    #[doc = end_example!()]
    #[track_caller]
    pub fn new(failures: u32, pause: Duration) -> Self {
        assert!(
            failures > 0,
            "a breaker that opens after 0 failures would let no ask through: give at least 1"
        );
        let state = Mutex::new(State {
            position: Position::Closed { failures: 0 },
            openings: 0,
        });
        Self(Arc::new(Circuit {
            max_failures: failures,
            pause,
            state,
        }))
    }

    fn admit(&self, clock: &Clock) -> Option<Permit> {
        let mut state = self.0.state.lock();
        match state.position {
            Position::Closed { .. } => {}
            Position::Open { since }
                if clock.now_as_instant().duration_since(since) >= self.0.pause =>
            {
                state.position = Position::HalfOpen { since };
            }
            Position::Open { .. } | Position::HalfOpen { .. } => return None,
        }
        let verdict = Cell::new(Verdict::Cancelled);
        Some(Permit {
            circuit: self.0.clone(),
            clock: clock.clone(),
            openings: state.openings,
            verdict,
        })
    }

    #[cold]
    fn unavailable(&self, request: Option<Addressee>) -> AskError {
        let failures = self.0.max_failures;
        let why = format!(
            "was not sent: its circuit breaker is open, since failures in a row reached {failures}"
        );
        let error = AskError::explained(AskErrorKind::Unavailable, why);
        match request {
            Some(request) => error.of_request(request),
            None => error,
        }
    }
}

impl fmt::Debug for Breaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.0.state.lock().position;
        f.debug_struct("Breaker")
            .field("failures", &self.0.max_failures)
            .field("pause", &self.0.pause)
            .field("position", &position)
            .finish()
    }
}

/// For one ask that was let through. Dropping it gives the breaker the verdict.
struct Permit {
    circuit: Arc<Circuit>,
    clock: Clock,
    openings: u64,
    verdict: Cell<Verdict>,
}

impl Permit {
    fn end<T>(self, result: &Result<T, AskError>) {
        self.verdict.set(match result {
            Ok(_) => Verdict::Success,
            Err(error) if error.kind() == AskErrorKind::Refused => Verdict::Refusal,
            Err(_) => Verdict::Failure,
        });
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.circuit.state.lock();
        if state.openings != self.openings {
            return;
        }
        state.position = match (state.position, self.verdict.get()) {
            (_, Verdict::Success) | (Position::HalfOpen { .. }, Verdict::Refusal) => {
                Position::Closed { failures: 0 }
            }
            (Position::HalfOpen { since }, Verdict::Cancelled) => Position::Open { since },
            (position, Verdict::Refusal | Verdict::Cancelled) => position,
            (Position::Closed { failures }, Verdict::Failure)
                if failures + 1 < self.circuit.max_failures =>
            {
                Position::Closed {
                    failures: failures + 1,
                }
            }
            (_, Verdict::Failure) => {
                state.openings += 1;
                Position::Open {
                    since: self.clock.now_as_instant(),
                }
            }
        };
    }
}

/// The ask that [`Ask::through`](super::Ask::through) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Through<P>(P, Breaker);

impl_ask!([P] Through<P>);

impl<P> Through<P> {
    #[inline]
    pub(super) fn new(plan: P, breaker: Breaker) -> Self {
        Self(plan, breaker)
    }
}

impl<P: Plan> Plan for Through<P> {
    type Output = P::Output;
    type Run = Guarded<P::Run>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let Some(permit) = self.1.admit(context.clock()) else {
            return Started::Done(Err(self.1.unavailable(self.0.first_request())));
        };
        match self.0.start(context) {
            Started::Running(run) => Started::Running(Guarded {
                run,
                permit: Some(permit),
            }),
            Started::Done(result) => {
                permit.end(&result);
                Started::Done(result)
            }
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

pub struct Guarded<R> {
    run: R,
    permit: Option<Permit>,
}

impl<R: Run> Run for Guarded<R> {
    type Output = R::Output;

    fn may_act() -> bool {
        R::may_act()
    }

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<R::Output> {
        self.run.resume(context, signal).then(|result| {
            if let Some(permit) = self.permit.take() {
                permit.end(&result);
            }
            Resumed::Done(result)
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        if waits.is_timeout
            && let Some(permit) = &self.permit
        {
            permit.verdict.set(Verdict::Failure);
        }
        self.run.list_waits(waits);
    }
}
