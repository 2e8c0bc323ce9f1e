//! Asks that are done as soon as they start.

use std::convert::Infallible;
use std::marker::PhantomData;

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{AskError, BoxError, Waits};
use crate::scheduler::Signal;

/// An ask whose answer is `value`.
#[inline]
pub fn ready<T: Send + 'static>(value: T) -> Immediate<T> {
    Immediate(Ok(value))
}

/// An ask that fails as `Refused`, with `error` as its source. An [`AskError`] keeps its own kind.
pub fn fail<T: Send + 'static>(error: impl Into<BoxError>) -> Immediate<T> {
    Immediate(Err(AskError::refused(error.into())))
}

/// An ask whose result is known already.
#[must_use = "an ask does nothing until it is run"]
pub struct Immediate<T>(Result<T, AskError>);

impl_ask!([T] Immediate<T>);

impl<T: Send + 'static> Plan for Immediate<T> {
    type Output = T;
    type Run = NeverRuns<T>;

    #[inline]
    fn start(self, _: &mut Context<'_>) -> Started<Self::Run> {
        Started::Done(self.0)
    }
}

pub struct NeverRuns<T>(Infallible, PhantomData<fn() -> T>);

impl<T: 'static> Run for NeverRuns<T> {
    type Output = T;

    fn may_act() -> bool {
        false
    }

    fn resume(&mut self, _: &mut Context<'_>, _: &mut Signal<'_>) -> Resumed<T> {
        match self.0 {}
    }

    fn list_waits(&self, _: &mut Waits) {
        match self.0 {}
    }
}
