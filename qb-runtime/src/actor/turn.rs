//! What generated code is given for one call into an actor.

use std::marker::PhantomData;
use std::mem;

use super::{Body, Ctx, Event, Handlers, Reply, Unhandled};
use crate::outcome::{ActorId, BoxError, Cause};
use crate::raw::{Pooled, PooledFuture};
use crate::scheduler::{Core, Current, Dynamic, Promise, ReturnPath};

/// One call into an actor, whose reply is a `T`.
pub struct Turn<A, T> {
    ctx: Ctx<A>,
    reply: Promise,
    answer: PhantomData<fn(T) -> T>,
}

impl<A, T> Turn<A, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId, reply: ReturnPath) -> Self {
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
    fn take_reply(&mut self) -> ReturnPath {
        mem::take(&mut self.reply).into_path()
    }

    /// The context, and the reply. That of a request that was sent and not asked goes nowhere.
    #[inline]
    pub fn split(&mut self) -> (&mut Ctx<A>, Reply<T>) {
        let reply = Reply::new(self.take_reply());
        (&mut self.ctx, reply)
    }

    /// No handler of the event matches the actor's state.
    pub fn unhandled<E: Event<Reply = T>>(&mut self, actor: &mut A, event: E)
    where
        A: Handlers,
    {
        let id = self.ctx.id();
        let event = Dynamic {
            event,
            reply: Promise::new(self.take_reply()),
        };
        let event = Core::running(|core| {
            core.port.vitals.handled.add(-1);
            core.repack(id, event)
        });
        Unhandled::offer(id, actor, event);
    }

    /// Goes on as a task that owns the actor. It is first polled once this turn has let go of it.
    #[inline]
    pub fn run_async<F: Future<Output = ()> + 'static>(
        &mut self,
        start: impl FnOnce(Owned<A>, Self) -> F,
    ) where
        A: 'static,
        T: 'static,
    {
        let id = self.ctx.id();
        let task = PooledFuture::with(|| {
            start(Owned { id, body: None }, Self::new(id, self.take_reply()))
        });
        Core::running(|core| core.begin_task(id, task));
    }
}

/// The actor, out of its slot for the length of an async handler.
pub struct Owned<A: 'static> {
    id: ActorId,
    body: Option<Pooled<Body<A>>>,
}

impl<A> Owned<A> {
    /// Takes the actor out of its slot. A task calls this once.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn claim(&mut self) -> &mut A {
        let take = || {
            Core::running(|core| core.slot(self.id)?.body.take())
                .expect("a task starts with its actor in the slot")
        };
        &mut self.body.get_or_insert_with(take).0
    }
}

impl<A> Drop for Owned<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some(body) = self.body.take()
                && let Some(slot) = core.and_then(|core| core.slot(self.id))
            {
                slot.body.put_back(body);
            }
        });
    }
}

/// A handler or a hook returned an error.
#[cold]
pub fn fail_actor(error: BoxError) {
    let cause = Cause::error(error);
    Core::running(|core| core.fail_turn(cause));
}
