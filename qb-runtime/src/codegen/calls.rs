//! What the code generated for `#[call]` uses.

use crate::actor::Turn;
use crate::entity::Entity;
use crate::{Actor, Addr, Ask, Ctx, Event, Handles, Request};

/// A handle to an actor. One impl gives a type the methods of every generated `..Calls` trait.
///
/// The functions take no `self`, so that they are not methods wherever such a trait is a bound.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the address of an actor",
    note = "calls are methods of the `Addr` that `spawn` returns"
)]
pub trait CallTarget: Sized {
    /// The actor whose calls this handle has.
    type Actor;

    /// Sends the event of a call that has no reply.
    fn send<E: Event>(target: &Self, event: E)
    where
        Self::Actor: Handles<E>;

    /// Makes the ask of a call. It does not borrow the handle.
    fn ask<E: Request>(target: &Self, request: E) -> impl Ask<Reply = E::Reply> + use<Self, E>
    where
        Self::Actor: Handles<E>;
}

impl<A: Actor> CallTarget for Addr<A> {
    type Actor = A;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn send<E: Event>(target: &Self, event: E)
    where
        A: Handles<E>,
    {
        target.send(event);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ask<E: Request>(target: &Self, request: E) -> impl Ask<Reply = E::Reply> + use<A, E>
    where
        A: Handles<E>,
    {
        target.ask(request)
    }
}

impl<A: Actor> CallTarget for Entity<A> {
    type Actor = A;

    #[inline]
    fn send<E: Event>(target: &Self, event: E)
    where
        A: Handles<E>,
    {
        target.send(event);
    }

    #[inline]
    fn ask<E: Request>(target: &Self, request: E) -> impl Ask<Reply = E::Reply> + use<A, E>
    where
        A: Handles<E>,
    {
        target.ask(request)
    }
}

/// What a call's `#[ctx]` parameter can be.
#[diagnostic::on_unimplemented(
    message = "a `#[ctx]` parameter cannot be `{Self}`",
    label = "expected `&mut Ctx<Self>`",
    note = "an argument that the caller gives has no `#[ctx]`"
)]
pub trait CallContext<'a, A> {
    /// Makes the parameter.
    fn supply(ctx: &'a mut Ctx<A>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, A> CallContext<'a, A> for &'a mut Ctx<A> {
    #[inline]
    fn supply(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A> CallContext<'a, A> for &'a Ctx<A> {
    #[inline]
    fn supply(ctx: &'a mut Ctx<A>) -> Self {
        ctx
    }
}

/// The `#[ctx]` parameter of a call.
#[inline]
pub fn call_context<'a, A, T, P: CallContext<'a, A>>(turn: &'a mut Turn<A, T>) -> P {
    P::supply(turn.ctx())
}

/// Answers a call with what it returned. A `Result` is a value like any other.
#[inline]
pub fn reply<A, E: Event>(returned: E::Reply, turn: &mut Turn<A, E::Reply>) {
    turn.reply().send(returned);
}

/// The reply of an actor's call number `N`. Through it, a public item can name a private reply.
pub trait ReplyOf<const N: usize> {
    /// The reply.
    type Type;
}

/// Lets an impl of [`ReplyOf`] name its reply in a `where` clause, where a private type may stand.
pub trait Identity {
    /// `Self`.
    type Type;
}

impl<T> Identity for T {
    type Type = T;
}
