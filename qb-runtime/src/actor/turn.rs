//! What generated code is given for one call into an actor.

use std::marker::PhantomData;
use std::mem;

use super::ctx::Ctx;
use super::reply::Reply;
use crate::outcome::ActorId;
use crate::scheduler::{Promise, ReplyTo};

/// One call into an actor, whose reply is a `T`.
pub struct Turn<A, T> {
    ctx: Ctx<A>,
    reply: Promise,
    answer: PhantomData<fn(T) -> T>,
}

impl<A, T> Turn<A, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId, reply: ReplyTo) -> Self {
        Self {
            ctx: Ctx::new(id),
            reply: Promise::new(reply),
            answer: PhantomData,
        }
    }

    /// The actor's context.
    #[inline]
    pub fn ctx(&mut self) -> &mut Ctx<A> {
        &mut self.ctx
    }

    #[inline]
    pub(super) fn take_reply(&mut self) -> ReplyTo {
        mem::take(&mut self.reply).into_reply_to()
    }

    /// The context, and the reply. That of a request that was sent and not asked goes nowhere.
    #[inline]
    pub fn split(&mut self) -> (&mut Ctx<A>, Reply<T>) {
        let reply = Reply::new(self.take_reply());
        (&mut self.ctx, reply)
    }
}
