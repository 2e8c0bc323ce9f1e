//! Timeouts.

use std::time::Duration;

use super::context::{Context, LeafTimer};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Waits};
use crate::scheduler::Signal;

/// The ask that [`Ask::timeout`](super::Ask::timeout) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Timeout<P>(P, Duration);

impl_ask!([P] Timeout<P>);

impl<P> Timeout<P> {
    #[inline]
    pub(super) fn new(plan: P, limit: Duration) -> Self {
        Self(plan, limit)
    }
}

impl<P: Plan> Plan for Timeout<P> {
    type Output = P::Output;
    type Run = Timing<P::Run>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        self.0.start(context).wrap(|run| Timing {
            run,
            limit: self.1,
            timer: context.set_timer(self.1),
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

pub struct Timing<R> {
    run: R,
    limit: Duration,
    timer: LeafTimer,
}

impl<R: Run> Timing<R> {
    #[cold]
    fn timed_out(&self) -> AskError {
        let mut waits = Waits::default();
        waits.is_timeout = true;
        self.run.list_waits(&mut waits);
        AskError::unanswered(
            AskErrorKind::TimedOut,
            waits,
            format_args!("timed out after {:?}", self.limit),
        )
    }
}

impl<R: Run> Run for Timing<R> {
    type Output = R::Output;

    fn may_act() -> bool {
        R::may_act()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<R::Output> {
        if signal.leaf == self.timer.leaf {
            Resumed::Done(Err(self.timed_out()))
        } else {
            self.run.resume(context, signal)
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.leaves.push(self.timer.leaf);
        self.run.list_waits(waits);
    }
}
