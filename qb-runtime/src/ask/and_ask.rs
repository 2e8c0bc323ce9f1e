//! Running one ask after another.

use super::algebra::Ask;
use super::chain::{AndAsk, CALLED_ONCE};
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started};
use crate::outcome::{ActorId, Addressee, AskError, Waits};
use crate::scheduler::Signal;

#[cfg_attr(not(debug_assertions), inline(always))]
fn start_next<T, B: Ask>(
    context: &mut Context<'_>,
    result: Result<T, AskError>,
    next: impl FnOnce(T) -> B,
    has_acted: bool,
) -> Started<<B::Plan as Plan>::Run> {
    match result.and_then(|value| context.call(|| next(value))) {
        Ok(ask) => match ask.into_plan().start(context) {
            Started::Done(Err(error)) => Started::Done(Err(error.uncertain_if(has_acted))),
            started => started,
        },
        Err(error) => Started::Done(Err(error)),
    }
}

impl<P: Plan, B: Ask, F: FnOnce(P::Output) -> B + Send + 'static> Plan for AndAsk<P, F> {
    type Output = B::Reply;
    type Run = Chaining<P::Run, F, <B::Plan as Plan>::Run>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let first_leaf = context.next_leaf;
        match self.0.start(context) {
            Started::Running(run) => Started::Running(Chaining::First(run, Some(self.1))),
            Started::Done(result) => {
                let has_acted = P::Run::may_act() && context.next_leaf != first_leaf;
                start_next(context, result, self.1, has_acted)
                    .wrap(|second| Chaining::Second { second, has_acted })
            }
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }

    fn first_request(&self) -> Option<Addressee> {
        self.0.first_request()
    }
}

pub enum Chaining<R, F, S> {
    First(R, Option<F>),
    Second {
        second: S,
        /// Whether the first may have had an effect.
        has_acted: bool,
    },
}

impl<R: Run, B: Ask, F: FnOnce(R::Output) -> B + Send + 'static> Run
    for Chaining<R, F, <B::Plan as Plan>::Run>
{
    type Output = B::Reply;

    fn may_act() -> bool {
        R::may_act() || <B::Plan as Plan>::Run::may_act()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<B::Reply> {
        let (first, next) = match self {
            Self::First(first, next) => (first, next),
            Self::Second { second, has_acted } => {
                return second.resume(context, signal).then(|result| {
                    Resumed::Done(result.map_err(|error| error.uncertain_if(*has_acted)))
                });
            }
        };
        let result = match first.resume(context, signal) {
            Resumed::NotMine => return Resumed::NotMine,
            Resumed::Running => return Resumed::Running,
            Resumed::Done(result) => result,
        };
        let has_acted = R::may_act();
        match start_next(context, result, next.take().expect(CALLED_ONCE), has_acted) {
            Started::Running(second) => {
                *self = Self::Second { second, has_acted };
                Resumed::Running
            }
            Started::Done(result) => Resumed::Done(result),
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        match self {
            Self::First(first, _) => first.list_waits(waits),
            Self::Second { second, .. } => second.list_waits(waits),
        }
    }
}
