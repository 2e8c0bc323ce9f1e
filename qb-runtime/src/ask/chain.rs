//! Asks that do something with the result of one other ask.

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, Addressee, AskError, Waits};
use crate::scheduler::Signal;

pub(super) const CALLED_ONCE: &str = "a run is not resumed after it is done";

/// The ask that [`Ask::map`](super::Ask::map) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Map<P, F>(P, F);

impl_ask!([P, F] Map<P, F>);

impl<P, F> Map<P, F> {
    #[inline]
    pub(crate) fn new(plan: P, change: F) -> Self {
        Self(plan, change)
    }
}

impl<P: Plan, U: Send + 'static, F: FnOnce(P::Output) -> U + Send + 'static> Plan for Map<P, F> {
    type Output = U;
    type Run = Mapping<P::Run, F>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        match self.0.start(context) {
            Started::Running(run) => Started::Running(Mapping(run, Some(self.1))),
            Started::Done(result) => {
                Started::Done(result.and_then(|value| context.call(|| self.1(value))))
            }
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }

    #[cfg(feature = "store")]
    fn into_request(self, only_a_write: bool) -> Result<super::once::Request<U>, Self> {
        match self.0.into_request(only_a_write) {
            Ok(request) => Ok(request.map(self.1)),
            Err(plan) => Err(Self(plan, self.1)),
        }
    }
}

pub struct Mapping<R, F>(R, Option<F>);

impl<R: Run, U, F: FnOnce(R::Output) -> U + Send + 'static> Run for Mapping<R, F> {
    type Output = U;

    fn may_act() -> bool {
        R::may_act()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<U> {
        self.0.resume(context, signal).then(|result| {
            let change = self.1.take().expect(CALLED_ONCE);
            Resumed::Done(result.and_then(|value| context.call(|| change(value))))
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}

/// The ask that [`Ask::and_ask`](super::Ask::and_ask) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct AndAsk<P, F>(pub(super) P, pub(super) F);

impl_ask!([P, F] AndAsk<P, F>);

impl<P, F> AndAsk<P, F> {
    #[inline]
    pub(super) fn new(plan: P, next: F) -> Self {
        Self(plan, next)
    }
}

/// The ask that [`Ask::settled`](super::Ask::settled) returns.
#[must_use = "an ask does nothing until it is run"]
pub struct Settled<P>(P);

impl_ask!([P] Settled<P>);

impl<P> Settled<P> {
    #[inline]
    pub(super) fn new(plan: P) -> Self {
        Self(plan)
    }
}

impl<P: Plan> Plan for Settled<P> {
    type Output = Result<P::Output, AskError>;
    type Run = Settling<P::Run>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        match self.0.start(context) {
            Started::Running(run) => Started::Running(Settling(run)),
            Started::Done(result) => Started::Done(Ok(result)),
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

pub struct Settling<R>(R);

impl<R: Run> Run for Settling<R> {
    type Output = Result<R::Output, AskError>;

    fn may_act() -> bool {
        R::may_act()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
    ) -> Resumed<Self::Output> {
        self.0
            .resume(context, signal)
            .then(|result| Resumed::Done(Ok(result)))
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}
