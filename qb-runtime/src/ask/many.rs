//! Any number of asks of one type, running at once.

use std::ops::ControlFlow;

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, AskError, Survey};
use crate::scheduler::Signal;

/// Decides when many asks are done, and with what.
pub trait Tally<T>: Send + 'static {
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

/// The ask that [`all`](super::all), [`any`](super::any), [`quorum`](super::quorum) and [`fold`](super::fold) return.
#[must_use = "an ask does nothing until it is run"]
pub struct Many<P, S> {
    pub(super) plans: Vec<P>,
    pub(super) tally: S,
}

impl_ask!([P, S] Many<P, S>);

impl<P: Plan, S: Tally<P::Output>> Plan for Many<P, S> {
    type Output = S::Output;
    type Run = Tallying<P::Run, S>;

    fn start(mut self, context: &mut Context<'_>) -> Started<Self::Run> {
        let count = self.plans.len();
        if let Some(result) = self.tally.begin(count) {
            return Started::Done(result);
        }
        let mut all = Tallying {
            runs: Vec::with_capacity(count),
            routes: Vec::with_capacity(count),
            first_leaf: context.next_leaf,
            routes_when_rebuilt: count,
            tally: self.tally,
        };
        for (index, plan) in self.plans.into_iter().enumerate() {
            let next_leaf = context.next_leaf;
            match plan.start(context) {
                Started::Running(run) => {
                    all.runs.push(Some(run));
                    all.add_route(next_leaf, index);
                }
                Started::Done(result) => {
                    all.runs.push(None);
                    if let ControlFlow::Break(result) = all.tally.add(context, index, result) {
                        return Started::Done(result);
                    }
                }
            }
        }
        Started::Running(all)
    }

    fn first_target(&self) -> Option<ActorId> {
        self.plans.iter().find_map(P::first_target)
    }
}

pub struct Tallying<R, S> {
    runs: Vec<Option<R>>,
    /// Sorted. The leaves from this one (counted from `first_leaf`) up to the next route's belong to this run, or to
    /// none of ours.
    routes: Vec<(u32, usize)>,
    first_leaf: u32,
    routes_when_rebuilt: usize,
    tally: S,
}

impl<R: Run, S> Tallying<R, S> {
    fn add_route(&mut self, leaf: u32, index: usize) {
        self.routes
            .push((leaf.wrapping_sub(self.first_leaf), index));
    }

    fn route(&self, leaf: u32) -> Option<usize> {
        let leaf = leaf.wrapping_sub(self.first_leaf);
        let after = self.routes.partition_point(|&(first, _)| first <= leaf);
        Some(self.routes[after.checked_sub(1)?].1)
    }

    /// A run that retries for ever adds routes for ever, so now and then only those still in use are kept.
    fn rebuild_routes(&mut self) {
        let mut routes = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            let mut survey = Survey::of_leaves_only();
            run.iter().for_each(|run| run.survey(&mut survey));
            routes.extend(
                survey
                    .leaves
                    .iter()
                    .map(|leaf| (leaf.wrapping_sub(self.first_leaf), index)),
            );
        }
        routes.sort_unstable();
        self.routes_when_rebuilt = routes.len().max(self.runs.len());
        self.routes = routes;
    }
}

impl<R: Run, S: Tally<R::Output>> Run for Tallying<R, S> {
    type Output = S::Output;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<S::Output> {
        let Some(index) = self.route(signal.leaf) else {
            return Resumed::NotMine;
        };
        let Some(run) = &mut self.runs[index] else {
            return Resumed::NotMine;
        };
        let next_leaf = context.next_leaf;
        let resumed = run.resume(context, signal);
        if context.next_leaf != next_leaf && matches!(resumed, Resumed::Running) {
            self.add_route(next_leaf, index);
            if self.routes.len() > 4 * self.routes_when_rebuilt + 16 {
                self.rebuild_routes();
            }
        }
        resumed.then(|result| {
            self.runs[index] = None;
            self.tally
                .add(context, index, result)
                .break_value()
                .map_or(Resumed::Running, Resumed::Done)
        })
    }

    fn survey(&self, survey: &mut Survey) {
        self.runs
            .iter()
            .flatten()
            .for_each(|run| run.survey(survey));
    }
}
