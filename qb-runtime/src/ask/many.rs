//! Any number of asks of one type, running at once.

use std::ops::ControlFlow;

use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use crate::outcome::{ActorId, AskError, Waits};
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

/// The ask that [`all`](super::all), [`any`](super::any), [`quorum`](super::quorum) and [`fold`](super::fold) return.
#[must_use = "an ask does nothing until it is run"]
pub struct Many<P, S> {
    pub(super) plans: Vec<P>,
    pub(super) reducer: S,
}

impl_ask!([P, S] Many<P, S>);

impl<P: Plan, S: Reducer<P::Output>> Plan for Many<P, S> {
    type Output = S::Output;
    type Run = Reducing<P::Run, S>;

    fn start(mut self, context: &mut Context<'_>) -> Started<Self::Run> {
        let count = self.plans.len();
        if let Some(result) = self.reducer.begin(count) {
            return Started::Done(result);
        }
        let mut all = Reducing {
            runs: Vec::with_capacity(count),
            routes: Vec::with_capacity(count),
            first_leaf: context.next_leaf,
            routes_when_rebuilt: count,
            reducer: self.reducer,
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
                    if let ControlFlow::Break(result) = all.reducer.add(context, index, result) {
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

pub struct Reducing<R, S> {
    runs: Vec<Option<R>>,
    /// Sorted. The leaves from this one (counted from `first_leaf`) up to the next route's belong to this run, or to
    /// none of ours.
    routes: Vec<(u32, usize)>,
    first_leaf: u32,
    routes_when_rebuilt: usize,
    reducer: S,
}

impl<R: Run, S> Reducing<R, S> {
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
            let mut waits = Waits::of_leaves_only();
            if let Some(run) = &run {
                run.list_waits(&mut waits);
            }
            routes.extend(
                waits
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

impl<R: Run, S: Reducer<R::Output>> Run for Reducing<R, S> {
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
            self.reducer
                .add(context, index, result)
                .break_value()
                .map_or(Resumed::Running, Resumed::Done)
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        for run in self.runs.iter().flatten() {
            run.list_waits(waits);
        }
    }
}
