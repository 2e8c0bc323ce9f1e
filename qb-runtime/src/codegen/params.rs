//! The optional parameters of handlers and hooks.
//!
//! Each trait is implemented for the lists that a method may take: a lone type, or a tuple of two.
//! Generated code lets rustc infer the list from the call of the method.

use std::marker::PhantomData;

use super::returns::{Handed, Owed};
use crate::actor::Turn;
use crate::{Ctx, Exit, NoReply, Reply, Unhandled};

/// What a handler of `E`, whose reply is `T`, takes after the event.
#[diagnostic::on_unimplemented(
    message = "the handler of `{E}` cannot take `{Self}` after its event",
    label = "expected a `Reply`, `&mut Ctx<Self>`, or both in that order",
    note = "a `Reply<T>` needs `#[event(reply = T)]` on `{E}`, whose reply is now `{T}`",
    note = "any other data goes in the event"
)]
pub trait HandlerParams<'a, A, E, T>: Sized {
    /// Who replies: the handler ([`Handed`]) if the list has the `Reply`, else the runtime ([`Owed`]).
    type Duty;
    /// Takes the list from the turn.
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Self::Duty);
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

/// What `#[on_stop]` takes.
#[diagnostic::on_unimplemented(
    message = "an `#[on_stop]` method cannot take `{Self}`",
    label = "expected `&Exit`, `&mut Ctx<Self>`, or both in that order"
)]
pub trait StopParams<'a, A> {
    /// Makes the list.
    fn supply(exit: &'a Exit, ctx: &'a mut Ctx<A>) -> Self;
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
impl<'a, A, E, T> HandlerParams<'a, A, E, T> for Reply<T> {
    type Duty = Handed;
    #[inline]
    fn supply(turn: &'a mut Turn<A, T>) -> (Self, Handed) {
        (turn.split().1, Handed)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, A> HookParams<'a, A> for () {
    #[inline]
    fn supply(_: &'a mut Ctx<A>) {}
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
impl<'a, A> UnhandledParams<'a, A> for Unhandled {
    fn supply(event: Unhandled, _: &'a mut Ctx<A>) -> Self {
        event
    }
}

/// The lists that end in the context, for one kind of reference.
///
/// A single impl for all pairs would not do: rustc would infer the pair from it before looking at
/// the method, and report swapped parameters as a mismatch inside generated code.
macro_rules! lists_with_ctx {
    ($($mutability:tt)?) => {
        #[diagnostic::do_not_recommend]
        impl<'a, A, E, T> HandlerParams<'a, A, E, T> for &'a $($mutability)? Ctx<A> {
            type Duty = Owed<E, T>;
            #[inline]
            fn supply(turn: &'a mut Turn<A, T>) -> (Self, Self::Duty) {
                (turn.ctx(), Owed(PhantomData))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, A, E, T> HandlerParams<'a, A, E, T> for (Reply<T>, &'a $($mutability)? Ctx<A>) {
            type Duty = Handed;
            #[inline]
            fn supply(turn: &'a mut Turn<A, T>) -> (Self, Handed) {
                let (ctx, reply) = turn.split();
                ((reply, ctx), Handed)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, A> HookParams<'a, A> for &'a $($mutability)? Ctx<A> {
            #[inline]
            fn supply(ctx: &'a mut Ctx<A>) -> Self {
                ctx
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, A> StopParams<'a, A> for &'a $($mutability)? Ctx<A> {
            fn supply(_: &'a Exit, ctx: &'a mut Ctx<A>) -> Self {
                ctx
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, A> StopParams<'a, A> for (&'a Exit, &'a $($mutability)? Ctx<A>) {
            fn supply(exit: &'a Exit, ctx: &'a mut Ctx<A>) -> Self {
                (exit, ctx)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'a, A> UnhandledParams<'a, A> for (Unhandled, &'a $($mutability)? Ctx<A>) {
            fn supply(event: Unhandled, ctx: &'a mut Ctx<A>) -> Self {
                (event, ctx)
            }
        }
    };
}

lists_with_ctx!(mut);
lists_with_ctx!();

/// The parameters after the event, and the value whose `finish` acts on what the handler returns.
#[inline]
pub fn handler_params<'a, A, E, T, P>(_: &E, turn: &'a mut Turn<A, T>) -> (P, P::Duty)
where
    P: HandlerParams<'a, A, E, T>,
{
    P::supply(turn)
}

/// The parameters of `#[on_start]` or `#[on_tick]`.
#[inline]
pub fn hook_params<'a, A, P: HookParams<'a, A>>(turn: &'a mut Turn<A, NoReply>) -> P {
    P::supply(turn.ctx())
}

/// The parameters of `#[on_stop]`.
#[inline]
pub fn stop_params<'a, A, P: StopParams<'a, A>>(
    exit: &'a Exit,
    turn: &'a mut Turn<A, NoReply>,
) -> P {
    P::supply(exit, turn.ctx())
}

/// The parameters of `#[on_unhandled]`.
#[inline]
pub fn unhandled_params<'a, A, P>(event: Unhandled, turn: &'a mut Turn<A, NoReply>) -> P
where
    P: UnhandledParams<'a, A>,
{
    P::supply(event, turn.ctx())
}
