//! Lets `on_reply` word the error for an async closure.
//!
//! rustc gives an async closure its parameters' types only if the bound leaves the return type open. With a plain `-> ()` it
//! says no more than "type annotations needed". So the return type is found first, and checked afterwards.

use crate::actor::Ctx;
use crate::outcome::AskError;

/// Names what a callback of `on_reply` returns.
pub trait ReplyCallback<A, T> {
    /// `()`, if the callback is valid.
    type Returned;
}

impl<A, T, R, F: FnOnce(&mut A, Result<T, AskError>, &mut Ctx<A>) -> R> ReplyCallback<A, T> for F {
    type Returned = R;
}

/// Holds if `Returned` is `()`.
#[diagnostic::on_unimplemented(
    message = "the callback of `on_reply` cannot be async, or return a value",
    label = "must be a plain closure that returns `()`",
    note = "to await something after the reply, `.await` the ask in an `async` handler, or go on with `.and_ask(..)` before `.on_reply`"
)]
pub trait ReturnsNothing<Returned> {}

#[diagnostic::do_not_recommend]
impl<F> ReturnsNothing<()> for F {}
