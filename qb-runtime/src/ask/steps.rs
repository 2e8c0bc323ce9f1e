//! Asks in the body of a workflow. They run as they do outside the cores, but their run sends every signal, so that a
//! replay can send the same ones in the same order.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::algebra::Ask;
use super::call::Awaited;
use super::context::Context;
use super::plan::{Plan, Resumed, Run, Started, impl_ask};
use super::{AndAsk, BoxAsk, Gather, Immediate, Many, Map, Settled, Timeout, WithoutDeadline};
use crate::outcome::{AskError, Wait, Waits};
use crate::scheduler::{ReplyTo, Signal};

/// What the asks in a body tell its run.
pub struct BodyHooks {
    pub set_timer: fn(Duration, ReplyTo),
    /// The future of an ask has returned `Pending`.
    pub is_pending: fn(),
    pub has_panicked: fn(String),
}

thread_local! {
    static BODY: Cell<Option<&'static BodyHooks>> = const { Cell::new(None) };
    /// While writes to durable entities are forbidden: the first that was tried.
    static FORBIDDEN_WRITE: Cell<Option<Option<&'static str>>> = const { Cell::new(None) };
}

struct Restore<T: Copy + 'static>(&'static std::thread::LocalKey<Cell<T>>, T);

impl<T: Copy> Drop for Restore<T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

#[inline]
pub(super) fn body() -> Option<&'static BodyHooks> {
    BODY.get()
}

pub fn in_body<R>(hooks: &'static BodyHooks, poll: impl FnOnce() -> R) -> R {
    let _restore = Restore(&BODY, BODY.replace(Some(hooks)));
    poll()
}

/// Also returns the event of a write that `code` has tried.
pub fn without_writes<R>(code: impl FnOnce() -> R) -> (R, Option<&'static str>) {
    let _restore = Restore(&FORBIDDEN_WRITE, FORBIDDEN_WRITE.replace(Some(None)));
    (code(), FORBIDDEN_WRITE.get().flatten())
}

/// Returns `true` if this write must not leave.
#[inline]
pub fn is_write_forbidden(event: fn() -> &'static str) -> bool {
    FORBIDDEN_WRITE
        .get()
        .map(|first| FORBIDDEN_WRITE.set(Some(first.or(Some(event())))))
        .is_some()
}

/// It ends at once if the ask tries to write to a durable entity, with the event of that write.
pub struct NoWrites<P>(pub P);

impl_ask!([P] NoWrites<P>);

impl<P: Plan> Plan for NoWrites<P> {
    type Output = Result<P::Output, &'static str>;
    type Run = NoWrites<P::Run>;

    fn start(self, context: &mut Context<'_>) -> Started<Self::Run> {
        match without_writes(|| self.0.start(context)) {
            (_, Some(write)) => Started::Done(Ok(Err(write))),
            (Started::Running(run), None) => Started::Running(NoWrites(run)),
            (Started::Done(result), None) => Started::Done(result.map(Ok)),
        }
    }
}

impl<R: Run> Run for NoWrites<R> {
    type Output = Result<R::Output, &'static str>;

    fn resume(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
    ) -> Resumed<Self::Output> {
        match without_writes(|| self.0.resume(context, signal)) {
            (_, Some(write)) => Resumed::Done(Ok(Err(write))),
            (resumed, None) => resumed.then(|result| Resumed::Done(result.map(Ok))),
        }
    }

    fn list_waits(&self, waits: &mut Waits) {
        self.0.list_waits(waits);
    }
}

/// One step. `register` hands its run the way to answer it, which reads as closed once the ask has ended without it.
pub fn step<T: Send + 'static>(
    name: Arc<str>,
    register: impl FnOnce(ReplyTo) -> Result<(), AskError> + Send + 'static,
) -> BoxAsk<T> {
    StepPlan(name, Box::new(register), std::marker::PhantomData).boxed()
}

type Register = Box<dyn FnOnce(ReplyTo) -> Result<(), AskError> + Send>;

pub struct StepPlan<T>(Arc<str>, Register, std::marker::PhantomData<fn() -> T>);

impl_ask!([T] StepPlan<T>);

impl<T: Send + 'static> Plan for StepPlan<T> {
    type Output = T;
    type Run = Stepping<T>;

    fn start(self, context: &mut Context<'_>) -> Started<Stepping<T>> {
        let leaf = context.new_leaf();
        let path = context.path_to(leaf);
        match self.1(path.clone()) {
            Ok(()) => Started::Running(Stepping {
                name: self.0,
                leaf,
                awaited: Awaited(ManuallyDrop::new(path)),
                answer: self.2,
            }),
            Err(error) => Started::Done(Err(error)),
        }
    }
}

pub struct Stepping<T> {
    name: Arc<str>,
    leaf: u32,
    awaited: Awaited,
    answer: std::marker::PhantomData<fn() -> T>,
}

impl<T: 'static> Run for Stepping<T> {
    type Output = T;

    fn resume(&mut self, _: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        if signal.leaf != self.leaf {
            return Resumed::NotMine;
        }
        self.awaited.arrived();
        Resumed::Done(
            signal
                .take()
                .map_err(|error| error.within(format_args!("the step {:?}", self.name))),
        )
    }

    fn list_waits(&self, waits: &mut Waits) {
        waits.add(self.leaf, || {
            Wait::Other(format!("the step {:?}", self.name))
        });
    }
}

/// A plan whose leaves are steps, as far as its type shows.
pub trait OfSteps {}

impl<T> OfSteps for BoxAsk<T> {}
impl<T> OfSteps for Immediate<T> {}
impl<P: OfSteps, F> OfSteps for Map<P, F> {}
impl<P: OfSteps + Plan, F: FnOnce(P::Output) -> B, B: Ask<Plan: OfSteps>> OfSteps for AndAsk<P, F> {}
impl<P: OfSteps> OfSteps for Settled<P> {}
impl<P: OfSteps> OfSteps for Timeout<P> {}
impl<P: OfSteps> OfSteps for WithoutDeadline<P> {}
impl<P: OfSteps, S> OfSteps for Many<P, S> {}
impl<W, L: OfSteps> OfSteps for Gather<W, L> {}
impl OfSteps for () {}
impl<P: OfSteps, Rest: OfSteps> OfSteps for (P, Rest) {}
