use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, Waits};
use crate::scheduler::Signal;

/// Any ask whose answer is a `T`, from [`Ask::boxed`](super::Ask::boxed).
#[must_use = "an ask does nothing until it is run"]
pub struct BoxAsk<T: 'static> {
    start: Start<T>,
    first_target: Option<ActorId>,
}

type Start<T> = Box<dyn FnOnce(&mut Context<'_>) -> Started<BoxRun<T>> + Send>;

impl_ask!([T] BoxAsk<T>);

impl<T> BoxAsk<T> {
    pub(super) fn new(plan: impl Plan<Output = T>) -> Self {
        Self {
            first_target: plan.first_target(),
            start: Box::new(|context| plan.start(context).wrap(|run| BoxRun(Box::new(run)))),
        }
    }
}

impl<T: Send + 'static> Plan for BoxAsk<T> {
    type Output = T;
    type Run = BoxRun<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        (self.start)(context)
    }

    fn first_target(&self) -> Option<ActorId> {
        self.first_target
    }
}

pub struct BoxRun<T>(Box<dyn Run<Output = T>>);

impl<T: 'static> Run for BoxRun<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        self.0.resume(context, signal)
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}
