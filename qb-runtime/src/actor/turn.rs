//! What generated code is given for one call into an actor.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};

use super::ctx::Ctx;
use super::reply::Reply;
use crate::outcome::ActorId;
use crate::scheduler::{Current, Promise, ReplyTo};

/// One call into an actor, whose reply is a `T`.
pub struct Turn<A, T> {
    ctx: Ctx<A>,
    reply: Promise,
    scope: RequestScope,
    answer: PhantomData<fn(T) -> T>,
}

impl<A, T> Turn<A, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId, reply: ReplyTo) -> Self {
        Self {
            ctx: Ctx::for_request(id, &reply),
            reply: Promise::new(reply),
            scope: RequestScope(false),
            answer: PhantomData,
        }
    }

    /// For an event that nobody waits for. There is nothing to drop, so the turn need not be kept in memory for a panic.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn unasked(id: ActorId) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self {
            ctx: Ctx::new(id),
            reply: Promise::default(),
            scope: RequestScope(false),
            answer: PhantomData,
        })
    }

    /// The actor's context.
    #[inline]
    pub fn ctx(&mut self) -> &mut Ctx<A> {
        &mut self.ctx
    }

    #[inline]
    pub(crate) fn take_reply(&mut self) -> ReplyTo {
        mem::take(&mut self.reply).into_reply_to()
    }

    /// The context, and the reply. That of a request that was sent and not asked goes nowhere.
    #[inline]
    pub fn split(&mut self) -> (&mut Ctx<A>, Reply<T>) {
        let reply = Reply::open(self.take_reply(), self.ctx.id());
        self.scope.0 = true;
        (&mut self.ctx, reply)
    }

    /// The reply, for a handler that has returned its answer or an ask for it.
    #[inline]
    pub fn reply(&mut self) -> Reply<T> {
        Reply::new(self.take_reply())
    }
}

/// Whether the handler took its `Reply`, and so made its request the turn's. The next turn is for another.
struct RequestScope(bool);

impl Drop for RequestScope {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if self.0 {
            Current::with(|core| core.map(|core| core.turn().set_request(None)));
        }
    }
}
