//! Gives an ask that has no target the time of an engine, which may be a simulator's.

use super::algebra::Ask;
use super::context::Context;
use super::plan::{Plan, Started, impl_ask};
use crate::outcome::ActorId;

pub fn near<A: Ask>(id: ActorId, ask: A) -> impl Ask<Reply = A::Reply> {
    Near(ask.into_plan(), id)
}

pub struct Near<P>(P, ActorId);

impl_ask!([P] Near<P>);

impl<P: Plan> Plan for Near<P> {
    type Output = P::Output;
    type Run = P::Run;

    fn start(self, context: &mut Context<'_>) -> Started<P::Run> {
        self.0.start(context)
    }

    fn first_target(&self) -> Option<ActorId> {
        Some(self.1)
    }
}
