//! Asks whose type is erased. They are the only ones that a loop can nest to any depth.

use super::context::Context;
use super::frames;
use super::plan::{BoxedRun, Plan, Resumed, Run, Start, Started, impl_ask};
use crate::outcome::{ActorId, AskError, Waits};
use crate::scheduler::Signal;

/// Boxed asks call each other down to this depth. Deeper ones are run by a loop.
const MAX_DEPTH: u32 = 16;

/// Any ask whose answer is a `T`, from [`Ask::boxed`](super::Ask::boxed).
#[must_use = "an ask does nothing until it is run"]
pub struct BoxAsk<T: 'static> {
    /// Taken by the start.
    start: Option<Start<T>>,
    first_target: Option<ActorId>,
}

impl_ask!([T] BoxAsk<T>);

impl<T> BoxAsk<T> {
    pub(super) fn new(plan: impl Plan<Output = T>) -> Self {
        Self {
            first_target: plan.first_target(),
            start: Some(Box::new(|context| {
                plan.start(context).wrap(|run| Box::new(run) as BoxedRun<T>)
            })),
        }
    }
}

impl<T> Drop for BoxAsk<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(start) = self.start.take() {
            AskError::drop_flat(start);
        }
    }
}

impl<T: Send + 'static> Plan for BoxAsk<T> {
    type Output = T;
    type Run = BoxRun<T>;

    fn start(mut self, context: &mut Context<'_>) -> Started<Self::Run> {
        let start = self.start.take().expect("only the start takes it");
        if context.depth >= MAX_DEPTH {
            return frames::start(start, context).wrap(BoxRun);
        }
        context.depth += 1;
        let started = start(context);
        context.depth -= 1;
        started.wrap(BoxRun)
    }

    fn first_target(&self) -> Option<ActorId> {
        self.first_target
    }
}

pub struct BoxRun<T>(BoxedRun<T>);

impl<T: 'static> Run for BoxRun<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        context.depth += 1;
        let resumed = self.0.resume(context, signal);
        context.depth -= 1;
        resumed
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}
