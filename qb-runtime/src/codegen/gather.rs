//! The pieces that every `gather()` builder shares.

use crate::Ask;
use crate::ask::Plan;

/// A part that has not been given yet.
pub struct Missing;

/// A part of the aggregator `W` that may still be given.
#[diagnostic::on_unimplemented(
    message = "this part of `{W}` is given twice",
    label = "remove this call or the earlier one"
)]
pub trait Vacant<W> {}

#[diagnostic::do_not_recommend]
impl<W> Vacant<W> for Missing {}

/// An ask that can fill a field of type `T` in the aggregator `W`.
#[diagnostic::on_unimplemented(
    message = "this part of `{W}` takes an ask whose reply is `{T}`",
    label = "not an `Ask<Reply = {T}>`",
    note = "convert another reply with `.map(..)`, or give a value at hand with `ask::ready(value)`"
)]
pub trait Part<W, T> {
    /// What the builder keeps.
    type Plan: Plan<Output = T>;
    /// Turns the ask into its plan.
    fn into_part(self) -> Self::Plan;
}

#[diagnostic::do_not_recommend]
impl<W, Q: Ask> Part<W, Q::Reply> for Q {
    type Plan = Q::Plan;
    #[inline]
    fn into_part(self) -> Q::Plan {
        self.into_plan()
    }
}

/// Repeats the named methods of `Ask` in the builder of the aggregator `$whole`.
///
/// On an unfinished builder the trait's method would be "not found". An inherent one is found, and
/// its failed bound names the missing part.
#[doc(hidden)]
#[macro_export]
macro_rules! __qb_ask_methods {
    ($whole:ty: $($method:ident)*) => {
        $($crate::__qb_ask_methods!(@$method $whole);)*
    };
    (@map $whole:ty) => {
        /// See `Ask::map`.
        pub fn map<__F, __U>(self, f: __F) -> $crate::ask::Map<<Self as $crate::Ask>::Plan, __F>
        where
            Self: $crate::Ask<Reply = $whole>,
            __F: ::core::ops::FnOnce($whole) -> __U + ::core::marker::Send + 'static,
            __U: ::core::marker::Send + 'static,
        {
            $crate::Ask::map(self, f)
        }
    };
    (@and_ask $whole:ty) => {
        /// See `Ask::and_ask`.
        pub fn and_ask<__F, __Q>(self, f: __F) -> $crate::ask::AndAsk<<Self as $crate::Ask>::Plan, __F>
        where
            Self: $crate::Ask<Reply = $whole>,
            __F: ::core::ops::FnOnce($whole) -> __Q + ::core::marker::Send + 'static,
            __Q: $crate::Ask,
        {
            $crate::Ask::and_ask(self, f)
        }
    };
    (@timeout $whole:ty) => {
        /// See `Ask::timeout`.
        pub fn timeout(self, limit: ::core::time::Duration) -> $crate::ask::Timeout<<Self as $crate::Ask>::Plan>
        where
            Self: $crate::Ask,
        {
            $crate::Ask::timeout(self, limit)
        }
    };
    (@settled $whole:ty) => {
        /// See `Ask::settled`.
        pub fn settled(self) -> $crate::ask::Settled<<Self as $crate::Ask>::Plan>
        where
            Self: $crate::Ask,
        {
            $crate::Ask::settled(self)
        }
    };
    (@boxed $whole:ty) => {
        /// See `Ask::boxed`.
        pub fn boxed(self) -> $crate::BoxAsk<<Self as $crate::Ask>::Reply>
        where
            Self: $crate::Ask,
        {
            $crate::Ask::boxed(self)
        }
    };
    (@wait $whole:ty) => {
        /// See `Ask::wait`.
        pub fn wait(self) -> ::core::result::Result<<Self as $crate::Ask>::Reply, $crate::AskError>
        where
            Self: $crate::Ask,
        {
            $crate::Ask::wait(self)
        }
    };
    (@reply_to $whole:ty) => {
        /// See `Ask::reply_to`.
        pub fn reply_to(self, reply: $crate::Reply<<Self as $crate::Ask>::Reply>)
        where
            Self: $crate::Ask,
        {
            $crate::Ask::reply_to(self, reply)
        }
    };
}
