//! The pieces that every `gather()` builder shares.

use super::Unimplemented;
use super::returns::form::Asked;
use crate::ask::Plan;
use crate::{Ask, BoxAsk};

/// A part that has not been given yet.
pub struct Missing;

/// The plan of a part that has been given.
pub struct Given<P>(pub P);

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
    note = "convert another reply with `.map(..)`, make a `Result` part with `.settled()`, or give a value at hand with `ask::ready(value)`"
)]
pub trait Part<W, T, Form> {
    /// What the builder keeps.
    type Plan: Plan<Output = T>;
    /// Turns the ask into its plan.
    fn into_part(self) -> Given<Self::Plan>;
}

#[diagnostic::do_not_recommend]
impl<W, Q: Ask> Part<W, Q::Reply, Asked> for Q {
    type Plan = Q::Plan;
    #[inline]
    fn into_part(self) -> Given<Q::Plan> {
        Given(self.into_plan())
    }
}

#[diagnostic::do_not_recommend]
impl<W, T: Send + 'static, Q: Unimplemented> Part<W, T, ()> for Q {
    type Plan = <BoxAsk<T> as Ask>::Plan;
    fn into_part(self) -> Given<Self::Plan> {
        self.unreachable()
    }
}

/// Repeats the named methods of `Ask` in the builder of the aggregator `$whole`.
///
/// On an unfinished builder the trait's method would be "not found". An inherent one is found, and
/// its failed bound names the missing part, provided that its return type does not depend on the bound.
/// The parameters have a prefix because a constant of the user's with the same name would capture them.
#[doc(hidden)]
#[macro_export]
macro_rules! __qb_ask_methods {
    ($whole:ty: $($method:ident)*) => {
        $($crate::__qb_ask_methods!(@$method $whole);)*
    };
    (@map $whole:ty) => {
        /// See `Ask::map`.
        pub fn map<__P, __F, __U>(self, __f: __F) -> $crate::ask::Map<__P, __F>
        where
            Self: $crate::Ask<Reply = $whole, Plan = __P>,
            __F: ::core::ops::FnOnce($whole) -> __U + ::core::marker::Send + 'static,
            __U: ::core::marker::Send + 'static,
        {
            $crate::Ask::map(self, __f)
        }
    };
    (@and_ask $whole:ty) => {
        /// See `Ask::and_ask`.
        pub fn and_ask<__P, __F, __Q>(self, __f: __F) -> $crate::ask::AndAsk<__P, __F>
        where
            Self: $crate::Ask<Reply = $whole, Plan = __P>,
            __F: ::core::ops::FnOnce($whole) -> __Q + ::core::marker::Send + 'static,
            __Q: $crate::Ask,
        {
            $crate::Ask::and_ask(self, __f)
        }
    };
    (@timeout $whole:ty) => {
        /// See `Ask::timeout`.
        pub fn timeout<__P>(self, __limit: ::core::time::Duration) -> $crate::ask::Timeout<__P>
        where
            Self: $crate::Ask<Plan = __P>,
        {
            $crate::Ask::timeout(self, __limit)
        }
    };
    (@deadline $whole:ty) => {
        /// See `Ask::deadline`.
        pub fn deadline<__P>(self, __limit: ::core::time::Duration) -> $crate::ask::Deadline<__P>
        where
            Self: $crate::Ask<Plan = __P>,
        {
            $crate::Ask::deadline(self, __limit)
        }
    };
    (@without_deadline $whole:ty) => {
        /// See `Ask::without_deadline`.
        pub fn without_deadline<__P>(self) -> $crate::ask::WithoutDeadline<__P>
        where
            Self: $crate::Ask<Plan = __P>,
        {
            $crate::Ask::without_deadline(self)
        }
    };
    (@through $whole:ty) => {
        /// See `Ask::through`.
        pub fn through<__P>(self, __breaker: &$crate::Breaker) -> $crate::ask::Through<__P>
        where
            Self: $crate::Ask<Plan = __P>,
        {
            $crate::Ask::through(self, __breaker)
        }
    };
    (@settled $whole:ty) => {
        /// See `Ask::settled`.
        pub fn settled<__P>(self) -> $crate::ask::Settled<__P>
        where
            Self: $crate::Ask<Plan = __P>,
        {
            $crate::Ask::settled(self)
        }
    };
    (@boxed $whole:ty) => {
        /// See `Ask::boxed`.
        pub fn boxed(self) -> $crate::BoxAsk<$whole>
        where
            Self: $crate::Ask<Reply = $whole>,
        {
            $crate::Ask::boxed(self)
        }
    };
    (@wait $whole:ty) => {
        /// See `Ask::wait`.
        pub fn wait(self) -> ::core::result::Result<$whole, $crate::AskError>
        where
            Self: $crate::Ask<Reply = $whole>,
        {
            $crate::Ask::wait(self)
        }
    };
    (@on_reply $whole:ty) => {
        /// See `Ask::on_reply`.
        pub fn on_reply<__A: 'static, __F>(self, __ctx: &mut $crate::Ctx<__A>, __callback: __F)
        where
            Self: $crate::Ask<Reply = $whole>,
            __F: ::core::ops::FnOnce(
                    &mut __A,
                    ::core::result::Result<$whole, $crate::AskError>,
                    &mut $crate::Ctx<__A>,
                ) -> __F::Returned
                + 'static,
            __F: $crate::__private::ReplyCallback<__A, $whole>
                + $crate::__private::ReturnsNothing<__F::Returned>,
        {
            $crate::Ask::on_reply(self, __ctx, __callback)
        }
    };
    (@send_to $whole:ty) => {
        /// See `Ask::send_to`.
        pub fn send_to<__E, __F>(self, __destination: impl $crate::Target<__E>, __wrap: __F)
        where
            Self: $crate::Ask<Reply = $whole>,
            __F: ::core::ops::FnOnce(::core::result::Result<$whole, $crate::AskError>) -> __E
                + ::core::marker::Send
                + 'static,
        {
            $crate::Ask::send_to(self, __destination, __wrap)
        }
    };
    (@reply_to $whole:ty) => {
        /// See `Ask::reply_to`.
        pub fn reply_to(self, __reply: $crate::Reply<$whole>)
        where
            Self: $crate::Ask<Reply = $whole>,
        {
            $crate::Ask::reply_to(self, __reply)
        }
    };
}
