//! Any number of asks of one type, running at once.

use std::ops::ControlFlow::{self, Break, Continue};
use std::vec;

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask, may_have_acted};
use super::routes::Routes;
use crate::outcome::{ActorId, AskError, AskErrorKind, Waits};
use crate::scheduler::Signal;

/// Decides when many asks are done, and with what.
pub trait Reducer<T>: Send + 'static {
    type Output: Send + 'static;

    /// The result, if the count of asks alone decides it.
    fn begin(&mut self, count: usize) -> Option<Result<Self::Output, AskError>>;

    /// Takes one ask's result. It breaks by the last one at the latest.
    fn add(
        &mut self,
        context: &Context<'_>,
        index: usize,
        result: Result<T, AskError>,
    ) -> ControlFlow<Result<Self::Output, AskError>>;
}

/// The ask that [`all`](super::all), [`all_limited`](super::all_limited), [`any`](super::any), [`quorum`](super::quorum)
/// and [`fold`](super::fold) return.
#[must_use = "an ask does nothing until it is run"]
pub struct Many<P, S> {
    pub(super) plans: Vec<P>,
    /// How many may run at a time.
    pub(super) limit: usize,
    pub(super) reducer: S,
}

impl_ask!([P, S] Many<P, S>);

impl<P: Plan, S: Reducer<P::Output>> Plan for Many<P, S> {
    type Output = S::Output;
    type Run = Reducing<P, S>;

    fn start(mut self, context: &mut Context<'_>) -> Started<Self::Run> {
        let count = self.plans.len();
        if let Some(result) = self.reducer.begin(count) {
            return Started::Done(result);
        }
        let mut all = Reducing {
            unstarted: self.plans.into_iter(),
            runs: Vec::with_capacity(count),
            routes: Routes::new(context.next_leaf, count),
            room: self.limit,
            pause: None,
            acting: 0,
            has_uncertain_part: false,
            reducer: self.reducer,
        };
        match all.start_more(context) {
            Continue(()) => Started::Running(all),
            Break(result) => Started::Done(result),
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.plans.iter().find_map(P::first_target)
    }
}

pub struct Reducing<P: Plan, S> {
    unstarted: vec::IntoIter<P>,
    /// One for each plan that has been started, `None` once it is done.
    runs: Vec<Option<P::Run>>,
    routes: Routes<usize>,
    /// How many more may run now.
    room: usize,
    /// The last plan has put off a part of its start. The next must not overtake it, and waits for this leaf.
    pause: Option<u32>,
    /// How many may have had an effect.
    acting: usize,
    has_uncertain_part: bool,
    reducer: S,
}

impl<P: Plan, S: Reducer<P::Output>> Reducing<P, S> {
    #[inline]
    fn start_more(
        &mut self,
        context: &mut Context<'_>,
    ) -> ControlFlow<Result<S::Output, AskError>> {
        while self.room > 0
            && self.pause.is_none()
            && let Some(plan) = self.unstarted.next()
        {
            let (index, first_leaf, put_off) =
                (self.runs.len(), context.next_leaf, context.steps_put_off());
            match plan.start(context) {
                Started::Running(run) => {
                    self.runs.push(Some(run));
                    self.routes.add(first_leaf, index);
                    self.room -= 1;
                    self.acting += usize::from(P::Run::may_act());
                    if context.steps_put_off() != put_off && self.unstarted.len() > 0 {
                        self.pause = Some(context.wake_after_steps());
                    }
                }
                Started::Done(result) => {
                    self.runs.push(None);
                    self.acting += usize::from(
                        context.next_leaf != first_leaf && may_have_acted::<P::Run>(&result),
                    );
                    self.reduce(context, index, result)?;
                }
            }
        }
        if self.unstarted.len() == 0 {
            self.unstarted = vec::IntoIter::default();
        }
        Continue(())
    }

    #[inline]
    fn reduce(
        &mut self,
        context: &Context<'_>,
        index: usize,
        result: Result<P::Output, AskError>,
    ) -> ControlFlow<Result<S::Output, AskError>> {
        if let Err(error) = &result {
            self.has_uncertain_part |= error.kind() == AskErrorKind::Uncertain;
        }
        let reduced = self.reducer.add(context, index, result);
        reduced.map_break(|result| result.map_err(|error| self.error_of_whole(error)))
    }

    #[cold]
    fn error_of_whole(&self, error: AskError) -> AskError {
        if self.has_uncertain_part {
            error.into_uncertain()
        } else {
            // The error of the only part that was started speaks for the whole.
            error.uncertain_if(self.acting > 0 && self.runs.len() > 1)
        }
    }

    #[inline]
    fn go_on(&mut self, context: &mut Context<'_>) -> Resumed<S::Output> {
        if self.unstarted.len() == 0 {
            return Resumed::Running;
        }
        self.start_more(context)
            .break_value()
            .map_or(Resumed::Running, Resumed::Done)
    }

    fn rebuild_routes(&mut self) {
        self.routes.rebuild(self.runs.len(), &|index, waits| {
            if let Some(run) = &self.runs[index] {
                run.list_waits(waits);
            }
            index
        });
    }
}

impl<P: Plan, S: Reducer<P::Output>> Run for Reducing<P, S> {
    type Output = S::Output;

    fn may_act() -> bool {
        P::Run::may_act()
    }

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<S::Output> {
        if self.pause == Some(signal.leaf) {
            self.pause = None;
            return self.go_on(context);
        }
        let Some(&index) = self.routes.find(signal.leaf) else {
            return Resumed::NotMine;
        };
        let Some(run) = &mut self.runs[index] else {
            return Resumed::NotMine;
        };
        let next_leaf = context.next_leaf;
        let resumed = run.resume(context, signal);
        if context.next_leaf != next_leaf && matches!(resumed, Resumed::Running) {
            self.routes.add(next_leaf, index);
            if self.routes.wants_rebuild() {
                self.rebuild_routes();
            }
        }
        resumed.then(|result| {
            self.runs[index] = None;
            self.room += 1;
            self.acting -= usize::from(P::Run::may_act() && !may_have_acted::<P::Run>(&result));
            match self.reduce(context, index, result) {
                Continue(()) => self.go_on(context),
                Break(result) => Resumed::Done(result),
            }
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.leaves.extend(self.pause);
        for run in self.runs.iter().flatten() {
            run.list_waits(waits);
        }
    }
}
