//! An ask is a state machine. A `Plan` starts it, and a `Run` is resumed with each signal until it is done.
//!
//! Whatever a run waits for is a *leaf* with a number, and a signal names its leaf. Dropping a run cancels it.

use super::context::Context;
use crate::outcome::{ActorId, Addressee, AskError, AskErrorKind, Waits};
use crate::scheduler::Signal;

/// Keeps `Ask` from being implemented by hand. Only generated code can reach it.
#[diagnostic::on_unimplemented(
    message = "`Ask` cannot be implemented by hand",
    label = "not one of qb's asks",
    note = "write a function that returns `impl Ask`, and make it with `addr.ask(request)`, `ask::future(future)` or a combinator"
)]
pub trait Sealed {}

/// What an ask does when it is run.
pub trait Plan: Sized + Send + 'static {
    /// The ask's reply.
    type Output: Send + 'static;
    #[doc(hidden)]
    type Run: Run<Output = Self::Output>;

    #[doc(hidden)]
    fn start(self, context: &mut Context<'_>) -> Started<Self::Run>;

    /// An ask that is run outside the cores is counted on this actor's core, and its aggregators live there.
    #[doc(hidden)]
    fn first_target(&self) -> Option<ActorId> {
        None
    }

    /// For the error of an ask that is not started.
    #[doc(hidden)]
    fn first_request(&self) -> Option<Addressee> {
        None
    }

    /// Takes it apart if it is one wire request to a durable entity, mapped or not.
    #[cfg(feature = "store")]
    #[doc(hidden)]
    fn into_request(self, _only_a_write: bool) -> Result<super::once::Request<Self::Output>, Self> {
        Err(self)
    }
}

pub trait Run: Send + 'static {
    type Output;

    /// Whether running it can have an effect, as a request can and a sleep cannot.
    fn may_act() -> bool
    where
        Self: Sized,
    {
        true
    }

    /// It is not called again once it has returned `Done`.
    fn resume(
        &mut self,
        context: &mut Context<'_>,
        signal: &mut Signal<'_>,
    ) -> Resumed<Self::Output>;

    fn list_waits(&self, waits: &mut Waits);
}

/// Whether a run that has ended with `result` may have had an effect.
#[inline]
pub fn may_have_acted<R: Run>(result: &Result<R::Output, AskError>) -> bool {
    R::may_act()
        && !result
            .as_ref()
            .is_err_and(|error| error.kind() == AskErrorKind::Unavailable)
}

pub type BoxedRun<T> = Box<dyn Run<Output = T>>;

/// A plan whose type is erased.
pub type Start<T> = Box<dyn FnOnce(&mut Context<'_>) -> Started<BoxedRun<T>> + Send>;

impl<T: 'static> Run for BoxedRun<T> {
    type Output = T;

    fn resume(&mut self, context: &mut Context<'_>, signal: &mut Signal<'_>) -> Resumed<T> {
        (**self).resume(context, signal)
    }

    fn list_waits(&self, waits: &mut Waits) {
        (**self).list_waits(waits);
    }
}

pub enum Started<R: Run> {
    Running(R),
    Done(Result<R::Output, AskError>),
}

pub enum Resumed<T> {
    /// The signal is for no leaf of this run.
    NotMine,
    Running,
    Done(Result<T, AskError>),
}

impl<R: Run> Started<R> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn wrap<W: Run<Output = R::Output>>(self, wrap: impl FnOnce(R) -> W) -> Started<W> {
        match self {
            Self::Running(run) => Started::Running(wrap(run)),
            Self::Done(result) => Started::Done(result),
        }
    }
}

impl<T> Resumed<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn then<U>(self, done: impl FnOnce(Result<T, AskError>) -> Resumed<U>) -> Resumed<U> {
        match self {
            Self::NotMine => Resumed::NotMine,
            Self::Running => Resumed::Running,
            Self::Done(result) => done(result),
        }
    }
}

/// Makes a plan an `Ask`. A blanket impl cannot: `IntoFuture` is not ours.
macro_rules! impl_ask {
    ([$($generics:tt)*] $plan:ty) => {
        impl<$($generics)*> IntoFuture for $plan where Self: $crate::ask::Plan {
            type Output = Result<<Self as $crate::ask::Plan>::Output, $crate::AskError>;
            type IntoFuture = $crate::ask::AskFuture<Self>;

            #[inline]
            fn into_future(self) -> Self::IntoFuture {
                $crate::ask::AskFuture::new(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::ask::Sealed for $plan {}

        impl<$($generics)*> $crate::Ask for $plan where Self: $crate::ask::Plan {
            type Reply = <Self as $crate::ask::Plan>::Output;
            type Plan = Self;

            #[inline]
            fn into_plan(self) -> Self {
                self
            }
        }

        impl<$($generics)*> std::fmt::Debug for $plan {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str($crate::outcome::short_name(std::any::type_name::<Self>()))
            }
        }
    };
}

pub(super) use impl_ask;
