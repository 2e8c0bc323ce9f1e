//! The ways to make one answer of many.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};

use super::algebra::Ask;
use super::context::Context;
use super::many::{Many, Reducer};
use crate::outcome::{AskError, AskErrorKind};

fn many<A: Ask, S>(asks: impl IntoIterator<Item = A>, reducer: S) -> Many<A::Plan, S> {
    Many {
        plans: asks.into_iter().map(A::into_plan).collect(),
        limit: usize::MAX,
        reducer,
    }
}

/// Every answer, in the order of `asks`. It fails with the first ask that does.
///
/// # Example
#[doc = with_counter!()]
/// let counters = [1, 2, 3].map(|n| engine.spawn(Counter(n)));
/// assert_eq!(ask::all(counters.map(|counter| counter.ask(Get))).wait()?, [1, 2, 3]);
#[doc = end_example!()]
pub fn all<A: Ask>(asks: impl IntoIterator<Item = A>) -> Many<A::Plan, All<A::Reply>> {
    many(
        asks,
        All {
            answers: Vec::new(),
            missing: 0,
        },
    )
}

/// Like [`all`], with at most `limit` running at a time. They start in order, and none starts after one has failed.
///
/// # Panics
/// If `limit` is zero.
///
/// # Example
#[doc = with_counter!()]
/// let answers = ask::all_limited(8, (0..1000).map(|_| counter.ask(Get))).wait()?;
/// assert_eq!(answers.len(), 1000);
#[doc = end_example!()]
#[track_caller]
pub fn all_limited<A: Ask>(
    limit: usize,
    asks: impl IntoIterator<Item = A>,
) -> Many<A::Plan, All<A::Reply>> {
    assert!(
        limit > 0,
        "a limit of 0 would never run an ask: give at least 1"
    );
    Many { limit, ..all(asks) }
}

/// The first answer to arrive. It fails once all have failed, and as `Gone` if there are no asks.
///
/// # Example
#[doc = with_counter!()]
/// let replica = engine.spawn(Counter(7));
/// counter.stop();
/// assert_eq!(ask::any([counter, replica].map(|counter| counter.ask(Get))).wait()?, 7);
#[doc = end_example!()]
pub fn any<A: Ask>(asks: impl IntoIterator<Item = A>) -> Many<A::Plan, Any> {
    many(
        asks,
        Any {
            count: 0,
            failed: 0,
            first_error: None,
        },
    )
}

/// The first `needed` answers, in the order of arrival.
///
/// It fails as soon as too many have failed, and as `Gone` if there are fewer asks than `needed`.
///
/// # Example
#[doc = with_counter!()]
/// let counters = [1, 2, 3].map(|n| engine.spawn(Counter(n)));
/// counters[0].stop();
/// let answers = ask::quorum(2, counters.map(|counter| counter.ask(Get))).wait()?;
/// assert_eq!(answers.iter().sum::<u64>(), 5);
#[doc = end_example!()]
pub fn quorum<A: Ask>(
    needed: usize,
    asks: impl IntoIterator<Item = A>,
) -> Many<A::Plan, Quorum<A::Reply>> {
    many(
        asks,
        Quorum {
            answers: Vec::new(),
            needed,
            count: 0,
            failed: 0,
        },
    )
}

/// Folds the answers in the order of arrival, until `step` breaks or all are in. It fails with the first ask that does.
///
/// # Example
#[doc = with_counter!()]
/// use std::ops::ControlFlow;
///
/// let counters = [1, 2, 3].map(|n| engine.spawn(Counter(n)));
/// let asks = counters.map(|counter| counter.ask(Get));
/// assert_eq!(ask::fold(asks, 0, |sum, n| ControlFlow::Continue(sum + n)).wait()?, 6);
#[doc = end_example!()]
pub fn fold<A: Ask, S: Send + 'static, F>(
    asks: impl IntoIterator<Item = A>,
    init: S,
    step: F,
) -> Many<A::Plan, Fold<S, F>>
where
    F: FnMut(S, A::Reply) -> ControlFlow<S, S> + Send + 'static,
{
    many(
        asks,
        Fold {
            state: Some(init),
            step,
            missing: 0,
        },
    )
}

pub struct All<T> {
    answers: Vec<Option<T>>,
    missing: usize,
}

impl<T: Send + 'static> Reducer<T> for All<T> {
    type Output = Vec<T>;

    fn begin(&mut self, count: usize) -> Option<Result<Vec<T>, AskError>> {
        self.answers.resize_with(count, || None);
        self.missing = count;
        (count == 0).then(|| Ok(Vec::new()))
    }

    fn add(
        &mut self,
        _: &Context<'_>,
        index: usize,
        result: Result<T, AskError>,
    ) -> ControlFlow<Result<Vec<T>, AskError>> {
        match result {
            Ok(answer) => self.answers[index] = Some(answer),
            Err(error) => return Break(Err(error.within(format_args!("all[{index}]")))),
        }
        self.missing -= 1;
        if self.missing > 0 {
            Continue(())
        } else {
            Break(Ok(mem::take(&mut self.answers)
                .into_iter()
                .flatten()
                .collect()))
        }
    }
}

pub struct Any {
    count: usize,
    failed: usize,
    first_error: Option<AskError>,
}

impl<T: Send + 'static> Reducer<T> for Any {
    type Output = T;

    fn begin(&mut self, count: usize) -> Option<Result<T, AskError>> {
        self.count = count;
        (count == 0).then(|| {
            Err(AskError::explained(
                AskErrorKind::Gone,
                "has nobody to ask: `any` was given no asks",
            )
            .without_effect())
        })
    }

    fn add(
        &mut self,
        _: &Context<'_>,
        _: usize,
        result: Result<T, AskError>,
    ) -> ControlFlow<Result<T, AskError>> {
        let error = match result {
            Ok(answer) => return Break(Ok(answer)),
            Err(error) => self.first_error.take().unwrap_or(error),
        };
        self.failed += 1;
        if self.failed == self.count {
            return Break(Err(error.within(format_args!(
                "all {} asks of `any` failed; the first",
                self.count
            ))));
        }
        self.first_error = Some(error);
        Continue(())
    }
}

pub struct Quorum<T> {
    answers: Vec<T>,
    needed: usize,
    count: usize,
    failed: usize,
}

impl<T: Send + 'static> Reducer<T> for Quorum<T> {
    type Output = Vec<T>;

    fn begin(&mut self, count: usize) -> Option<Result<Vec<T>, AskError>> {
        self.count = count;
        if self.needed > count {
            let why = format!(
                "has too few to ask: a quorum of {} was given {count} asks",
                self.needed
            );
            return Some(Err(
                AskError::explained(AskErrorKind::Gone, why).without_effect()
            ));
        }
        (self.needed == 0).then(|| Ok(Vec::new()))
    }

    fn add(
        &mut self,
        _: &Context<'_>,
        _: usize,
        result: Result<T, AskError>,
    ) -> ControlFlow<Result<Vec<T>, AskError>> {
        match result {
            Ok(answer) => self.answers.push(answer),
            Err(error) if self.count - self.failed == self.needed => {
                return Break(Err(error.within(format_args!(
                    "a quorum of {} in {} is out of reach",
                    self.needed, self.count
                ))));
            }
            Err(_) => self.failed += 1,
        }
        if self.answers.len() < self.needed {
            Continue(())
        } else {
            Break(Ok(mem::take(&mut self.answers)))
        }
    }
}

pub struct Fold<S, F> {
    state: Option<S>,
    step: F,
    missing: usize,
}

impl<T, S: Send + 'static, F: FnMut(S, T) -> ControlFlow<S, S> + Send + 'static> Reducer<T>
    for Fold<S, F>
{
    type Output = S;

    fn begin(&mut self, count: usize) -> Option<Result<S, AskError>> {
        self.missing = count;
        self.state.take_if(|_| count == 0).map(Ok)
    }

    fn add(
        &mut self,
        context: &Context<'_>,
        index: usize,
        result: Result<T, AskError>,
    ) -> ControlFlow<Result<S, AskError>> {
        let state = self
            .state
            .take()
            .expect("a fold is not added to after it is done");
        self.missing -= 1;
        let answer = result.map_err(|error| error.within(format_args!("fold[{index}]")));
        match answer.and_then(|answer| context.call(|| (self.step)(state, answer))) {
            Ok(Continue(state)) if self.missing > 0 => {
                self.state = Some(state);
                Continue(())
            }
            Ok(Continue(state) | Break(state)) => Break(Ok(state)),
            Err(error) => Break(Err(error)),
        }
    }
}
