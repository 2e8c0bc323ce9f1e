//! Timeouts that travel with their requests.

use std::time::Duration;

use super::context::{Context, LeafTimer};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use super::scope::{DeadlineScope, Exemption};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Waits};
use crate::scheduler::Signal;

/// The ask that [`Ask::deadline`](super::Ask::deadline) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Deadline<P>(P, Duration);

impl_ask!([P] Deadline<P>);

impl<P> Deadline<P> {
    #[inline]
    pub(super) fn new(plan: P, limit: Duration) -> Self {
        Self(plan, limit)
    }
}

impl<P: Plan> Plan for Deadline<P> {
    type Output = P::Output;
    type Run = Expiring<P::Run>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let scope = DeadlineScope::within(context.deadline, context.clock(), self.1);
        Expiring::start(self.0, context, scope, Some(self.1))
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

/// An ask that answers a request with a deadline.
pub struct Inheriting<P>(pub P, pub DeadlineScope);

impl<P: Plan> Plan for Inheriting<P> {
    type Output = P::Output;
    type Run = Expiring<P::Run>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        Expiring::start(self.0, context, self.1, None)
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }
}

pub struct Expiring<R> {
    run: R,
    scope: DeadlineScope,
    /// `None` if the deadline is inherited.
    limit: Option<Duration>,
    timer: LeafTimer,
    /// Names what was missing when the deadline passed. Answers that came in time may still be on their way, so it is
    /// used only once the ask `is_due`.
    error: Option<AskError>,
    is_due: bool,
}

impl<R: Run> Expiring<R> {
    fn start(
        plan: impl Plan<Run = R>,
        context: &mut Context<'_>,
        scope: DeadlineScope,
        limit: Option<Duration>,
    ) -> Started<Self> {
        context
            .under(Some(&scope), |context| plan.start(context))
            .wrap(|run| Self {
                run,
                timer: context.set_timer(limit.unwrap_or_else(|| scope.time_left())),
                scope,
                limit,
                error: None,
                is_due: false,
            })
    }

    #[cold]
    fn timed_out(&self) -> AskError {
        // Whoever set the deadline names what is missing. If every actor on the way did, a chain would cost its square.
        let mut waits = if self.limit.is_some() {
            Waits::default()
        } else {
            Waits::of_leaves_only()
        };
        waits.is_timeout = true;
        self.run.list_waits(&mut waits);
        match self.limit {
            Some(limit) => AskError::unanswered(
                AskErrorKind::TimedOut,
                waits,
                format_args!("timed out after {limit:?}"),
            ),
            None => AskError::new(AskErrorKind::TimedOut),
        }
    }
}

impl<R: Run> Run for Expiring<R> {
    type Output = R::Output;

    fn may_act() -> bool {
        R::may_act()
    }

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<R::Output> {
        let mut has_ended = false;
        if signal.leaf == self.timer.leaf {
            self.is_due = true;
        } else {
            if self.error.is_none() && self.scope.time_left().is_zero() {
                self.error = Some(self.timed_out());
            }
            // Another actor's timer for the same deadline has fired before this one. The outcome must be the same.
            let is_expiry = self.error.is_some() && signal.is_timeout();
            match context.under(Some(&self.scope), |context| {
                self.run.resume(context, signal)
            }) {
                Resumed::Running => self.is_due |= is_expiry,
                Resumed::Done(result) if is_expiry => {
                    if result.is_err_and(|error| !error.may_have_had_effect()) {
                        self.error = self.error.take().map(AskError::without_effect);
                    }
                    has_ended = true;
                }
                resumed => return resumed,
            }
        }
        let is_exempt = self.limit.is_none() && self.scope.has_exemptions();
        if has_ended || self.is_due && !is_exempt {
            Resumed::Done(Err(self.error.take().unwrap_or_else(|| self.timed_out())))
        } else {
            Resumed::Running
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.leaves.push(self.timer.leaf);
        self.run.list_waits(waits);
    }
}

/// The ask that [`Ask::without_deadline`](super::Ask::without_deadline) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct WithoutDeadline<P>(P);

impl_ask!([P] WithoutDeadline<P>);

impl<P> WithoutDeadline<P> {
    #[inline]
    pub(super) fn new(plan: P) -> Self {
        Self(plan)
    }
}

impl<P: Plan> Plan for WithoutDeadline<P> {
    type Output = P::Output;
    type Run = Exempt<P::Run>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let exemption = context.deadline.and_then(DeadlineScope::exempt);
        context
            .under(None, |context| self.0.start(context))
            .wrap(|run| Exempt { run, exemption })
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

pub struct Exempt<R> {
    run: R,
    exemption: Option<Exemption>,
}

impl<R: Run> Run for Exempt<R> {
    type Output = R::Output;

    fn may_act() -> bool {
        R::may_act()
    }

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<R::Output> {
        context
            .under(None, |context| self.run.resume(context, signal))
            .then(|result| {
                self.exemption = None;
                Resumed::Done(result)
            })
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.run.list_waits(waits);
    }
}
