//! What a handler or a hook returns, and what is then done with it.

use std::marker::PhantomData;

use super::Unimplemented;
use crate::actor::{Turn, fail_actor};
use crate::{Ask, BoxError, NoReply};

/// The forms that a handler's return type can have. Exactly one fits, so rustc infers it.
pub mod form {
    /// `()`, for a plain event.
    pub enum Nothing {}
    /// The reply itself.
    pub enum Value {}
    /// An ask for the reply.
    pub enum Asked {}
    /// A `Result` of one of the others.
    pub struct Fallible<Form>(Form);
}

/// What a handler of `E`, whose reply is `T`, returns when it takes no `Reply`.
#[diagnostic::on_unimplemented(
    message = "the handler of `{E}` returns `{Self}`, but that event's reply is `{T}`",
    label = "does not fit the `#[event]` of `{E}`",
    note = "for `#[event(reply = T)]`, return `T` or an `impl Ask<Reply = T>`, or take a `Reply<T>`; for a plain `#[event]`, return `()`",
    note = "any of these may be in a `Result` whose error converts into `BoxError`"
)]
pub trait Answer<E, T, Form> {
    /// Replies, starts the ask that will, or fails the actor.
    fn answer<A>(self, turn: &mut Turn<A, T>);
}

#[diagnostic::do_not_recommend]
impl<E> Answer<E, NoReply, form::Nothing> for () {
    #[inline]
    fn answer<A>(self, _: &mut Turn<A, NoReply>) {}
}

#[diagnostic::do_not_recommend]
impl<E, T: Send + 'static> Answer<E, T, form::Value> for T {
    #[inline]
    fn answer<A>(self, turn: &mut Turn<A, T>) {
        turn.take_reply().send(Ok(self));
    }
}

#[diagnostic::do_not_recommend]
impl<E, Q: Ask> Answer<E, Q::Reply, form::Asked> for Q {
    #[inline]
    fn answer<A>(self, turn: &mut Turn<A, Q::Reply>) {
        self.reply_to(turn.reply());
    }
}

#[diagnostic::do_not_recommend]
impl<E, T, Form, R, Error> Answer<E, T, form::Fallible<Form>> for Result<R, Error>
where
    R: Answer<E, T, Form>,
    Error: Into<BoxError>,
{
    #[inline]
    fn answer<A>(self, turn: &mut Turn<A, T>) {
        match self {
            Ok(returned) => returned.answer(turn),
            Err(error) => fail_actor(error.into()),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<E, T, R: Unimplemented> Answer<E, T, ()> for R {
    fn answer<A>(self, _: &mut Turn<A, T>) {
        self.unreachable()
    }
}

/// What a method returns when it has no reply to give.
#[diagnostic::on_unimplemented(
    message = "a hook, or a handler that takes a `Reply`, cannot return `{Self}`",
    label = "expected `()`, or a `Result<(), E>` whose error converts into `BoxError`",
    note = "a handler replies either with `reply.send(value)` or by returning the value, not both"
)]
pub trait Outcome {
    /// Fails the actor if this is an error.
    fn fail_on_error(self);
}

#[diagnostic::do_not_recommend]
impl Outcome for () {
    #[inline]
    fn fail_on_error(self) {}
}

#[diagnostic::do_not_recommend]
impl<Error: Into<BoxError>> Outcome for Result<(), Error> {
    #[inline]
    fn fail_on_error(self) {
        if let Err(error) = self {
            fail_actor(error.into());
        }
    }
}

/// Acts on what a hook returned.
#[inline]
pub fn end_hook(returned: impl Outcome) {
    returned.fail_on_error();
}

/// The handler of `E` did not take the `Reply<T>`, so what it returns is the answer.
pub struct Owed<E, T>(pub(super) PhantomData<(E, T)>);

impl<E, T> Owed<E, T> {
    /// Acts on what the handler returned.
    #[inline]
    pub fn finish<A, Form>(self, returned: impl Answer<E, T, Form>, turn: &mut Turn<A, T>) {
        returned.answer(turn);
    }
}

/// What `handler_params` would give for a handler that takes nothing but its event.
#[inline]
pub fn owed<A, E, T>(_: &E, _: &Turn<A, T>) -> Owed<E, T> {
    Owed(PhantomData)
}

/// The handler took the `Reply`, so what it returns can only be `()` or a failure.
pub struct Handed;

impl Handed {
    /// Acts on what the handler returned.
    #[inline]
    pub fn finish<A, T>(self, returned: impl Outcome, _: &mut Turn<A, T>) {
        returned.fail_on_error();
    }
}
