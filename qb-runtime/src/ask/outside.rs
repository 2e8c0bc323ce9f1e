//! An ask that runs outside the cores, on whichever thread waits for it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use tracing::Span;

use super::context::{Context, Place, Waiter};
use super::helper_threads::{REAL_CLOCK, real_agenda};
use super::plan::{Plan, Resumed, Run, Started};
use crate::outcome::{ActorId, AskError, AskErrorKind, Cause, Failure};
use crate::scheduler::{
    Agenda, Clock, Current, Mailbox, Nudge, Parker, Port, Shared, Signal, Time, requests,
};

pub struct Outside<R> {
    run: R,
    camp: Camp,
    next_leaf: u32,
    waiter: Waiter,
    request: Option<Span>,
}

/// What stands in for a core.
pub(super) struct Camp {
    pub mailbox: Arc<Mailbox>,
    pub home: Option<Home>,
    pub simulation: Option<Arc<Agenda>>,
    /// Those of cancelled timers stay until they pass, and then signal nobody.
    deadlines: BinaryHeap<Reverse<(Time, u32)>>,
}

/// The core of the ask's first target, where it is counted.
pub(super) struct Home {
    pub engine: Arc<Shared>,
    core: usize,
}

impl Home {
    fn count_on(near: ActorId) -> Option<Self> {
        let (engine, core) = Port::engine_of(near)?;
        engine.ports[core].vitals.guest_asks.add(1);
        Some(Self { engine, core })
    }

    pub fn failure(&self, cause: Cause) -> Failure {
        Shared::stray(
            self.engine.ports[self.core].own_id(),
            self.core,
            None,
            cause,
        )
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.engine.ports[self.core].vitals.guest_asks.add(-1);
    }
}

impl Camp {
    fn clock(&self) -> &Clock {
        self.simulation
            .as_ref()
            .map_or_else(|| &*REAL_CLOCK, |agenda| &agenda.clock)
    }

    pub fn add_deadline(&mut self, leaf: u32, delay: Duration) {
        self.deadlines
            .push(Reverse((self.clock().now().after(delay), leaf)));
    }

    fn take_due_leaf(&mut self) -> Option<u32> {
        self.deadlines
            .peek()
            .filter(|first| first.0.0 <= self.clock().now())?;
        self.deadlines.pop().map(|Reverse((_, leaf))| leaf)
    }
}

impl Drop for Camp {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

impl<R: Run> Outside<R> {
    /// Time is that of `simulation`, or else that of the first target's engine.
    pub fn start(
        plan: impl Plan<Run = R>,
        simulation: Option<Arc<Agenda>>,
    ) -> Result<Self, Result<R::Output, AskError>> {
        Self::start_for(Waiter::Nobody, plan, simulation)
    }

    fn start_for(
        waiter: Waiter,
        plan: impl Plan<Run = R>,
        simulation: Option<Arc<Agenda>>,
    ) -> Result<Self, Result<R::Output, AskError>> {
        let near = plan.first_target();
        let home = near.and_then(Home::count_on);
        let simulation = simulation.or_else(|| home.as_ref()?.engine.simulation.clone());
        let mut camp = Camp {
            mailbox: Mailbox::new(near),
            home,
            simulation,
            deadlines: BinaryHeap::new(),
        };
        let mut context = Context {
            place: Place::Outside(&mut camp),
            next_leaf: 0,
            sender: None,
            waiter,
        };
        let request = requests::current_or_new();
        match requests::within(request.as_ref(), || plan.start(&mut context)) {
            Started::Running(run) => Ok(Self {
                run,
                next_leaf: context.next_leaf,
                camp,
                waiter,
                request,
            }),
            Started::Done(result) => Err(result),
        }
    }

    /// If it is not done, poll again when `waker` is called or `next_deadline` passes.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<R::Output, AskError>> {
        // Each deadline is looked at once per poll, so that a retry without a pause cannot keep the thread.
        let mut deadlines_left = self.camp.deadlines.len();
        loop {
            let resumed = if let Some((leaf, mut value)) = self.camp.mailbox.take(waker) {
                self.resume(Signal {
                    leaf,
                    value: &mut *value,
                })
            } else if deadlines_left > 0
                && let Some(leaf) = self.camp.take_due_leaf()
            {
                deadlines_left -= 1;
                self.resume(Signal {
                    leaf,
                    value: &mut Some(Ok::<_, AskError>(Nudge)),
                })
            } else {
                return Poll::Pending;
            };
            if let Resumed::Done(result) = resumed {
                return Poll::Ready(result);
            }
        }
    }

    fn resume(&mut self, mut signal: Signal<'_>) -> Resumed<R::Output> {
        let mut context = Context {
            place: Place::Outside(&mut self.camp),
            next_leaf: self.next_leaf,
            sender: None,
            waiter: self.waiter,
        };
        let resumed = requests::within(self.request.as_ref(), || {
            self.run.resume(&mut context, &mut signal)
        });
        self.next_leaf = context.next_leaf;
        if matches!(resumed, Resumed::NotMine) {
            signal.discard(self.camp.mailbox.near);
        }
        resumed
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.camp
            .deadlines
            .peek()
            .map(|first| first.0.0)
            .filter(|&deadline| deadline != Time::NEVER)
    }

    pub fn agenda(&self) -> Arc<Agenda> {
        self.camp.simulation.clone().unwrap_or_else(real_agenda)
    }

    #[cfg(feature = "testkit")]
    pub fn survey(&self, survey: &mut crate::outcome::Survey) {
        self.run.survey(survey);
    }
}

pub(super) fn wait<P: Plan>(plan: P) -> Result<P::Output, AskError> {
    if Current::with(|core| core.is_some()) {
        let cure = "would deadlock: `wait()` blocks its core; return the ask, or use `.await` or `.on_reply`";
        return Err(AskError::explained(AskErrorKind::WouldDeadlock, cure));
    }
    let mut outside = match Outside::start_for(Waiter::Thread, plan, None) {
        Ok(outside) => outside,
        Err(result) => return result,
    };
    let parker = Parker::for_this_thread();
    loop {
        match outside.poll(&parker.waker) {
            Poll::Ready(result) => return result,
            Poll::Pending => parker.park(
                outside
                    .next_deadline()
                    .and_then(|deadline| REAL_CLOCK.instant(deadline)),
            ),
        }
    }
}
