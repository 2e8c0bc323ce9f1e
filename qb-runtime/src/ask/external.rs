//! An ask that runs outside the cores, on whichever thread waits for it.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::context::{Context, Place, Waiter};
use super::host::HostLease;
use super::plan::{Plan, Resumed, Run, Started};
use crate::outcome::{AskError, AskErrorKind};
use crate::scheduler::{Current, Signal, Wakeup, in_span};
use crate::sys::{Executor, Parker, REAL_CLOCK, Time, global_executor};

pub struct External<R> {
    /// It is dropped first, and so lets go of the host's mailbox.
    run: R,
    host: HostLease,
    next_leaf: u32,
    waiter: Waiter,
}

impl<R: Run> External<R> {
    /// Time is that of `simulation`, or else that of the first target's engine. `waker` is called at the first signal.
    #[inline]
    pub fn start(
        plan: impl Plan<Run = R>,
        simulation: Option<Arc<Executor>>,
        waker: &Waker,
    ) -> Result<Self, Result<R::Output, AskError>> {
        let host = HostLease::new(plan.first_target(), simulation, Some(waker));
        Self::start_on(host, Waiter::Nobody, plan)
    }

    #[inline]
    fn start_on(
        mut host: HostLease,
        waiter: Waiter,
        plan: impl Plan<Run = R>,
    ) -> Result<Self, Result<R::Output, AskError>> {
        let request = host.request.clone();
        let mut context = Context::new(Place::External(&mut host), 0, None, waiter);
        match in_span(request.as_ref(), || plan.start(&mut context)) {
            Started::Running(run) => Ok(Self {
                run,
                next_leaf: context.next_leaf,
                host,
                waiter,
            }),
            Started::Done(result) => Err(result),
        }
    }

    /// `poll` for a future, whose `waker` is also called at the next deadline.
    #[inline]
    pub fn poll_with_timer(&mut self, waker: &Waker) -> Poll<Result<R::Output, AskError>> {
        let polled = self.poll(waker);
        if polled.is_pending() && (self.has_deadlines() || self.host.timer.is_some()) {
            let executor = self.host.simulation.clone().unwrap_or_else(global_executor);
            self.host.timer = self
                .next_deadline()
                .map(|deadline| executor.wake_at(deadline, waker.clone()));
        }
        polled
    }

    #[inline]
    pub fn linger_if_alone(&self) {
        self.host.linger_if_alone();
    }

    #[inline]
    pub fn has_deadlines(&self) -> bool {
        self.host.deadline_count() > 0
    }

    /// If it is not done, poll again when `waker` is called or `next_deadline` passes.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<R::Output, AskError>> {
        // Each deadline is looked at once per poll, so that a retry without a pause cannot keep the thread.
        let mut deadlines_left = self.host.deadline_count();
        loop {
            let resumed = if let Some((leaf, mut value)) = self.host.mailbox.take(waker) {
                self.resume(Signal {
                    leaf,
                    value: &mut *value,
                })
            } else if deadlines_left > 0
                && let Some(leaf) = self.host.take_due_leaf()
            {
                deadlines_left -= 1;
                self.resume(Signal {
                    leaf,
                    value: &mut Some(Ok::<_, AskError>(Wakeup)),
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
        let request = self.host.request.clone();
        let mut context = Context::new(
            Place::External(&mut self.host),
            self.next_leaf,
            None,
            self.waiter,
        );
        let resumed = in_span(request.as_ref(), || {
            self.run.resume(&mut context, &mut signal)
        });
        self.next_leaf = context.next_leaf;
        if matches!(resumed, Resumed::NotMine) {
            signal.discard(self.host.mailbox.near);
        }
        resumed
    }

    pub fn next_deadline(&mut self) -> Option<Time> {
        self.host.next_deadline()
    }

    #[cfg(feature = "testkit")]
    pub fn list_waits(&self, waits: &mut crate::outcome::Waits) {
        self.run.list_waits(waits);
    }
}

pub(super) fn wait_for<P: Plan>(plan: P) -> Result<P::Output, AskError> {
    if Current::is_entered() {
        let cure = "would deadlock: `wait()` blocks its core; return the ask, or use `.await` or `.on_reply`; code that must block belongs in `ask::blocking`";
        return Err(AskError::explained(AskErrorKind::WouldDeadlock, cure).without_effect());
    }
    let mut external = match External::start_on(
        HostLease::new(plan.first_target(), None, None),
        Waiter::Thread,
        plan,
    ) {
        Ok(external) => external,
        Err(result) => return result,
    };
    let parker = Parker::new();
    loop {
        match external.poll(&parker.waker) {
            Poll::Ready(result) => return result,
            Poll::Pending => parker.park(
                external
                    .next_deadline()
                    .and_then(|deadline| REAL_CLOCK.instant(deadline)),
            ),
        }
    }
}
