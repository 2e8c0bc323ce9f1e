//! Timeouts and pauses.

use std::time::Duration;

use super::Ask;
use super::context::{Context, InFlight, LeafTimer};
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, AskError, AskErrorKind, Survey, Wait};
use crate::scheduler::Signal;

/// The ask that [`Ask::timeout`] returns.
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
}

pub struct Timing<R> {
    run: R,
    limit: Duration,
    timer: LeafTimer,
}

impl<R: Run> Timing<R> {
    #[cold]
    fn timed_out(&self) -> AskError {
        let mut survey = Survey::default();
        self.run.survey(&mut survey);
        AskError::unanswered(
            AskErrorKind::TimedOut,
            survey,
            format_args!("timed out after {:?}", self.limit),
        )
    }
}

impl<R: Run> Run for Timing<R> {
    type Output = R::Output;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<R::Output> {
        if signal.leaf == self.timer.leaf {
            Resumed::Done(Err(self.timed_out()))
        } else {
            self.run.resume(context, signal)
        }
    }

    fn survey(&self, survey: &mut Survey) {
        survey.leaves.push(self.timer.leaf);
        self.run.survey(survey);
    }
}

/// An ask that is answered with `()` after `delay`. In the simulator the delay is virtual.
pub fn sleep(delay: Duration) -> impl Ask<Reply = ()> {
    Sleep(delay)
}

pub struct Sleep(Duration);

impl_ask!([] Sleep);

impl Plan for Sleep {
    type Output = ();
    type Run = Sleeping;

    fn start(self, context: &mut Context<'_>) -> Started<Sleeping> {
        Started::Running(Sleeping::new(context, self.0))
    }
}

pub struct Sleeping {
    pub(super) timer: LeafTimer,
    delay: Duration,
    _in_flight: Option<InFlight>,
}

impl Sleeping {
    pub(super) fn new(context: &mut Context<'_>, delay: Duration) -> Self {
        Self {
            timer: context.set_timer(delay),
            delay,
            _in_flight: context.in_flight(),
        }
    }
}

impl Run for Sleeping {
    type Output = ();

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<()> {
        if signal.leaf == self.timer.leaf {
            Resumed::Done(Ok(()))
        } else {
            Resumed::NotMine
        }
    }

    fn survey(&self, survey: &mut Survey) {
        survey.waits(self.timer.leaf, || {
            Wait::Other(format!("a sleep of {:?}", self.delay))
        });
    }
}
