//! The optional parameters of handlers and hooks.
//!
//! Each trait is implemented for the lists that a method may take: a lone type, or a tuple of two.
//! Generated code lets rustc infer the list from the call of the method.

use super::returns::{Handed, Owed};
use crate::actor::Turn;
use crate::{Ctx, Exit, NoReply, Reply, Request, Unhandled};

/// The context, by either kind of reference.
pub trait CtxRef<'a, A> {
    /// Reborrows the context as `Self`.
    fn from_ctx(ctx: &'a mut Ctx<A>) -> Self;
}

impl<'a, A> CtxRef<'a, A> for &'a mut Ctx<A> {
    #[inline]
    fn from_ctx(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

impl<'a, A> CtxRef<'a, A> for &'a Ctx<A> {
    #[inline]
    fn from_ctx(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

/// What a handler of `E`, whose reply is `T`, takes after the event.
#[diagnostic::on_unimplemented(
    message = "the handler of `{E}` cannot take `{Self}` after its event",
    label = "expected `Reply<{T}>`, `&mut Ctx<Self>`, or both in that order",
    note = "a `Reply<T>` needs `#[event(reply = T)]` on `{E}`, and any other data goes in the event"
)]
pub trait HandlerParams<'a, A, E, T>: Sized {
    /// [`Handed`] if the list has the `Reply`, else [`Owed`].
    type Duty;
    /// Takes the list from the turn.
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Self::Duty);
}

#[diagnostic::do_not_recommend]
impl<'a, A, E, T> HandlerParams<'a, A, E, T> for &'a mut Ctx<A> {
    type Duty = Owed<E>;
    #[inline]
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Owed<E>) {
        (turn.ctx(), Owed::NEW)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A, E, T> HandlerParams<'a, A, E, T> for &'a Ctx<A> {
    type Duty = Owed<E>;
    #[inline]
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Owed<E>) {
        (turn.ctx(), Owed::NEW)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A, E: Request, T> HandlerParams<'a, A, E, T> for Reply<T> {
    type Duty = Handed;
    #[inline]
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Handed) {
        (turn.split().1, Handed)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A, E: Request, T, C: CtxRef<'a, A>> HandlerParams<'a, A, E, T> for (Reply<T>, C) {
    type Duty = Handed;
    #[inline]
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Handed) {
        let (ctx, reply) = turn.split();
        ((reply, C::from_ctx(ctx)), Handed)
    }
}

/// The parameters after the event, and who is then to reply.
#[inline]
pub fn handler_params<'a, E, A, T, P>(turn: &'a mut Turn<A, T>) -> (P, P::Duty)
where
    P: HandlerParams<'a, A, E, T>,
{
    P::supply(turn)
}

/// What `#[on_start]` and `#[on_tick]` take.
#[diagnostic::on_unimplemented(
    message = "this hook cannot take `{Self}`",
    label = "expected `&mut Ctx<Self>`, or no parameter"
)]
pub trait HookParams<'a, A> {
    /// Makes the list.
    fn supply(ctx: &'a mut Ctx<A>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, A> HookParams<'a, A> for () {
    #[inline]
    fn supply(_: &'a mut Ctx<A>) {}
}

#[diagnostic::do_not_recommend]
impl<'a, A> HookParams<'a, A> for &'a mut Ctx<A> {
    #[inline]
    fn supply(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A> HookParams<'a, A> for &'a Ctx<A> {
    #[inline]
    fn supply(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

/// The parameters of `#[on_start]` or `#[on_tick]`.
#[inline]
pub fn hook_params<'a, A, P: HookParams<'a, A>>(turn: &'a mut Turn<A, NoReply>) -> P {
    P::supply(turn.ctx())
}

/// What `#[on_stop]` takes.
#[diagnostic::on_unimplemented(
    message = "an `#[on_stop]` method cannot take `{Self}`",
    label = "expected `&Exit`, `&mut Ctx<Self>`, or both in that order"
)]
pub trait StopParams<'a, A> {
    /// Makes the list.
    fn supply(exit: &'a Exit, ctx: &'a mut Ctx<A>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, A> StopParams<'a, A> for () {
    fn supply(_: &'a Exit, _: &'a mut Ctx<A>) {}
}

#[diagnostic::do_not_recommend]
impl<'a, A> StopParams<'a, A> for &'a Exit {
    fn supply(exit: &'a Exit, _: &'a mut Ctx<A>) -> Self {
        exit
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A> StopParams<'a, A> for &'a mut Ctx<A> {
    fn supply(_: &'a Exit, ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A> StopParams<'a, A> for &'a Ctx<A> {
    fn supply(_: &'a Exit, ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A, C: CtxRef<'a, A>> StopParams<'a, A> for (&'a Exit, C) {
    fn supply(exit: &'a Exit, ctx: &'a mut Ctx<A>) -> Self {
        (exit, C::from_ctx(ctx))
    }
}

/// The parameters of `#[on_stop]`.
#[inline]
pub fn stop_params<'a, A, P: StopParams<'a, A>>(
    exit: &'a Exit,
    turn: &'a mut Turn<A, NoReply>,
) -> P {
    P::supply(exit, turn.ctx())
}

/// What `#[on_unhandled]` takes.
#[diagnostic::on_unimplemented(
    message = "an `#[on_unhandled]` method cannot take `{Self}`",
    label = "expected `Unhandled`, and then `&mut Ctx<Self>` if it needs that",
    note = "a method for one type of event is marked `#[on]`"
)]
pub trait UnhandledParams<'a, A> {
    /// Makes the list.
    fn supply(event: Unhandled, ctx: &'a mut Ctx<A>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, A> UnhandledParams<'a, A> for Unhandled {
    fn supply(event: Unhandled, _: &'a mut Ctx<A>) -> Self {
        event
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A, C: CtxRef<'a, A>> UnhandledParams<'a, A> for (Unhandled, C) {
    fn supply(event: Unhandled, ctx: &'a mut Ctx<A>) -> Self {
        (event, C::from_ctx(ctx))
    }
}

/// The parameters of `#[on_unhandled]`.
#[inline]
pub fn unhandled_params<'a, A, P>(event: Unhandled, turn: &'a mut Turn<A, NoReply>) -> P
where
    P: UnhandledParams<'a, A>,
{
    P::supply(event, turn.ctx())
}
