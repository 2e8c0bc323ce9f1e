//! The ask behind `#[actor(aggregate)]`: one reply per field, in any order.
//!
//! The parts are a list of nested pairs, `(first, (second, ()))`, so that each keeps its own type.

use std::any::type_name;
use std::marker::PhantomData;
use std::mem;

use super::aggregator::AggregatorHandle;
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use super::scope::LazyPart;
use crate::outcome::{ActorId, AskError, Part, Waits, short_name};
use crate::scheduler::{Role, Signal, TraceEvent, VTable};

/// A struct that is gathered field by field.
///
/// `Values`, the types of the fields, is a parameter because an associated type could not be private.
pub trait Aggregate<Values>: Sized + Send + 'static {
    /// The names of the fields.
    const PARTS: &'static [&'static str];

    /// Makes the struct of its fields.
    fn assemble(values: Values) -> Self;
}

/// A plan for each field.
pub trait Parts: Send + 'static {
    /// The types of the fields.
    type Values;
    #[doc(hidden)]
    type Runs: PartRuns<Values = Self::Values>;

    #[doc(hidden)]
    fn start(
        self,
        context: &mut Context<'_>,
        part: fn(usize) -> Part,
        index: usize,
    ) -> Result<Self::Runs, (usize, AskError)>;
    #[doc(hidden)]
    fn first_target(&self) -> Option<ActorId>;
}

pub trait PartRuns: Send + 'static {
    type Values;

    /// `Done` means that one part is, and comes with that part's index.
    fn resume(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
        part: fn(usize) -> Part,
        index: usize,
    ) -> (usize, Resumed<()>);
    /// Whether a part other than the `failed` one can have had an effect.
    fn another_may_act(failed: usize, index: usize) -> bool;
    fn is_complete(&self) -> bool;
    fn take_values(&mut self) -> Self::Values;
    fn list_waits(&self, waits: &mut Waits, part: fn(usize) -> Part, index: usize);
}

pub enum PartRun<R: Run> {
    Missing(R),
    Present(R::Output),
    Taken,
}

impl Parts for () {
    type Values = ();
    type Runs = ();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(
        self,
        _: &mut Context<'_>,
        _: fn(usize) -> Part,
        _: usize,
    ) -> Result<(), (usize, AskError)> {
        Ok(())
    }

    fn first_target(&self) -> Option<ActorId> {
        None
    }
}

impl<P: Plan, Rest: Parts> Parts for (P, Rest) {
    type Values = (P::Output, Rest::Values);
    type Runs = (PartRun<P::Run>, Rest::Runs);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(
        self,
        context: &mut Context<'_>,
        part: fn(usize) -> Part,
        index: usize,
    ) -> Result<Self::Runs, (usize, AskError)> {
        let first_leaf = context.next_leaf;
        let first = match context.in_part(
            LazyPart(part, index),
            #[cfg_attr(not(debug_assertions), inline(always))]
            |context| self.0.start(context),
        ) {
            Started::Running(run) => PartRun::Missing(run),
            Started::Done(result) => PartRun::Present(result.map_err(|error| (index, error))?),
        };
        let has_acted = P::Run::may_act() && context.next_leaf != first_leaf;
        match self.1.start(context, part, index + 1) {
            Ok(rest) => Ok((first, rest)),
            Err((index, error)) => Err((index, error.uncertain_if(has_acted))),
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target().or_else(|| self.1.first_target())
    }
}

impl PartRuns for () {
    type Values = ();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(
        &mut self,
        _: &mut Context<'_>,
        _: &mut Signal<'_>,
        _: fn(usize) -> Part,
        index: usize,
    ) -> (usize, Resumed<()>) {
        (index, Resumed::NotMine)
    }

    fn another_may_act(_: usize, _: usize) -> bool {
        false
    }

    #[inline]
    fn is_complete(&self) -> bool {
        true
    }

    #[inline]
    fn take_values(&mut self) {}

    fn list_waits(&self, _: &mut Waits, _: fn(usize) -> Part, _: usize) {}
}

impl<R: Run<Output: Send>, Rest: PartRuns> PartRuns for (PartRun<R>, Rest) {
    type Values = (R::Output, Rest::Values);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
        part: fn(usize) -> Part,
        index: usize,
    ) -> (usize, Resumed<()>) {
        let resumed = match &mut self.0 {
            PartRun::Missing(run) => context.in_part(
                LazyPart(part, index),
                #[cfg_attr(not(debug_assertions), inline(always))]
                |context| run.resume(context, signal),
            ),
            _ => Resumed::NotMine,
        };
        match resumed {
            Resumed::NotMine => self.1.resume(context, signal, part, index + 1),
            mine => (
                index,
                mine.then(|result| {
                    Resumed::Done(result.map(|value| self.0 = PartRun::Present(value)))
                }),
            ),
        }
    }

    fn another_may_act(failed: usize, index: usize) -> bool {
        index != failed && R::may_act() || Rest::another_may_act(failed, index + 1)
    }

    #[inline]
    fn is_complete(&self) -> bool {
        matches!(self.0, PartRun::Present(_)) && self.1.is_complete()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_values(&mut self) -> Self::Values {
        match mem::replace(&mut self.0, PartRun::Taken) {
            PartRun::Present(value) => (value, self.1.take_values()),
            _ => unreachable!("values are taken once, when all are present"),
        }
    }

    fn list_waits(&self, waits: &mut Waits, part: fn(usize) -> Part, index: usize) {
        if let PartRun::Missing(run) = &self.0 {
            waits.within(part(index), |waits| run.list_waits(waits));
        }
        self.1.list_waits(waits, part, index + 1);
    }
}

#[cold]
fn part<W: Aggregate<Values>, Values>(index: usize) -> Part {
    Part {
        aggregator: short_name(type_name::<W>()),
        field: W::PARTS[index],
    }
}

/// The ask of a `gather()` whose parts have all been given.
#[must_use = "an ask does nothing until it is run"]
pub struct Gather<W, L>(L, PhantomData<fn() -> W>);

impl_ask!([W, L] Gather<W, L>);

impl<W, L> Gather<W, L> {
    #[doc(hidden)]
    #[inline]
    pub fn new(plans: L) -> Self {
        Self(plans, PhantomData)
    }
}

impl<W: Aggregate<L::Values>, L: Parts> Plan for Gather<W, L> {
    type Output = W;
    type Run = Gathering<W, L::Runs>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        let leaf = context.new_leaf();
        let aggregator = AggregatorHandle::spawn::<W>(context, leaf, || self.0.first_target());
        if let Some(id) = aggregator.id() {
            context.observe(|| {
                TraceEvent::spawn(
                    id,
                    context.sender,
                    &const { VTable::of::<W>(Role::Aggregator) },
                )
            });
        }
        let asker = mem::replace(&mut context.sender, aggregator.id());
        let started = self.0.start(context, part::<W, _>, 0);
        context.sender = asker;
        match started {
            Ok(mut parts) if parts.is_complete() => {
                Started::Done(Ok(W::assemble(parts.take_values())))
            }
            Ok(parts) => Started::Running(Gathering {
                parts,
                aggregator,
                leaf,
                whole: PhantomData,
            }),
            Err((index, error)) => Started::Done(Err(error.in_part(part::<W, _>(index)))),
        }
    }

    fn first_target(&self) -> Option<ActorId> {
        self.0.first_target()
    }
}

pub struct Gathering<W, L> {
    parts: L,
    aggregator: AggregatorHandle,
    leaf: u32,
    whole: PhantomData<fn() -> W>,
}

impl<W: Aggregate<L::Values>, L: PartRuns> Run for Gathering<W, L> {
    type Output = W;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<W> {
        if signal.leaf == self.leaf {
            return Resumed::Done(Err(signal
                .take_error()
                .within(format_args!("{}", short_name(type_name::<W>())))));
        }
        let asker = mem::replace(&mut context.sender, self.aggregator.id());
        let (index, resumed) = self.parts.resume(context, signal, part::<W, _>, 0);
        context.sender = asker;
        resumed.then(|result| match result {
            Ok(()) if self.parts.is_complete() => {
                Resumed::Done(Ok(W::assemble(self.parts.take_values())))
            }
            Ok(()) => Resumed::Running,
            Err(error) => Resumed::Done(Err(error
                .uncertain_if(L::another_may_act(index, 0))
                .in_part(part::<W, _>(index)))),
        })
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.leaves.push(self.leaf);
        self.parts.list_waits(waits, part::<W, _>, 0);
    }
}
