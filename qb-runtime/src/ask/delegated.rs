//! An ask that a part of the runtime answers, from whichever thread.

use std::marker::PhantomData;
use std::mem;

use super::context::{Context, Waiter};
use super::leaf::Leaf;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, AskError, AskErrorKind, Waits};
use crate::scheduler::{InFlight, ReplyTo, Signal};

pub struct Delegated<T> {
    /// An id of the engine that answers.
    pub near: ActorId,
    /// What errors say that the ask waits for.
    pub what: &'static str,
    pub start: Box<dyn FnOnce(Answer<T>) + Send>,
}

impl_ask!([T] Delegated<T>);

/// If it is dropped, the ask fails as `Gone`.
pub struct Answer<T>(ReplyTo, PhantomData<fn(T)>);

impl<T: Send + 'static> Answer<T> {
    pub fn send(mut self, result: Result<T, AskError>) {
        mem::take(&mut self.0).send(result);
    }
}

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        if !matches!(self.0, ReplyTo::Nowhere) {
            let error = AskError::explained(AskErrorKind::Gone, "came after its engine had ended");
            mem::take(&mut self.0).fail(error);
        }
    }
}

impl<T: Send + 'static> Plan for Delegated<T> {
    type Output = T;
    type Run = Delegating<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        if context.waiter == Waiter::Thread
            && let Some(error) = context.waiter.deadlock_with(self.near)
        {
            return Started::Done(Err(error));
        }
        let leaf = context.new_leaf();
        (self.start)(Answer(context.path_to(leaf), PhantomData));
        Started::Running(Delegating {
            leaf: Leaf::new(leaf, self.what),
            _in_flight: context.in_flight(),
        })
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.near)
    }
}

pub struct Delegating<T> {
    leaf: Leaf<T>,
    _in_flight: Option<InFlight>,
}

impl<T: 'static> Run for Delegating<T> {
    type Output = T;

    fn may_act() -> bool {
        false
    }

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        self.leaf.resume(context, signal)
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.leaf.list_waits(waits);
    }
}
