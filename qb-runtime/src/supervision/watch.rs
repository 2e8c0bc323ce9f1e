//! A watch is a `stopped()` ask that the watcher owns.

use crate::actor::{Ctx, Handles, Turn};
use crate::ask::{OnReply, run_on_core, stopped};
use crate::outcome::{ActorId, AskError, Exit, Terminated};
use crate::scheduler::{Class, Core, CoreSlot, Info, ReplyTo, Route};

impl<A> Ctx<A> {
    /// Asks for one [`Terminated`] when that actor ends, or at once if it has. A restart is not an end.
    ///
    /// Watching an actor twice is the same as watching it once.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// #[actor]
    /// struct Follower(Addr<Counter>);
    ///
    /// #[actor]
    /// impl Follower {
    ///     #[on_start]
    ///     fn start(&mut self, ctx: &mut Ctx<Self>) {
    ///         ctx.watch(self.0.id());
    ///     }
    ///
    ///     #[on]
    ///     fn follow(&self, _: qb_runtime::Terminated, ctx: &mut Ctx<Self>) {
    ///         ctx.stop();
    ///     }
    /// }
    ///
    /// let follower = engine.spawn(Follower(counter));
    /// counter.stop();
    /// assert_eq!(follower.stopped().wait()?, qb_runtime::Exit::Stopped);
    #[doc = end_example!()]
    pub fn watch(&mut self, actor: ActorId)
    where
        A: Handles<Terminated>,
    {
        Core::running(|core| {
            let Some(extension) = core.slots().get(self.id()).map(CoreSlot::extend) else {
                return;
            };
            if extension.links().is_watching(actor) {
                return;
            }
            let tell = OnReply::<A, _, false>::new(
                move |watcher: &mut A, exit: Result<Exit, AskError>, ctx: &mut Self| {
                    ctx.forget_watch(actor);
                    Core::running(|core| {
                        core.begin_notice(
                            Route {
                                target: ctx.id(),
                                sender: Some(actor),
                            },
                            &const { Info::of::<Terminated>(Class::Notice) },
                            Some(actor),
                        );
                        core.port().metrics.handled.add(1);
                    });
                    watcher.handle(
                        Terminated {
                            actor,
                            exit: exit.unwrap_or(Exit::Gone),
                        },
                        &mut Turn::new(ctx.id(), ReplyTo::Nowhere),
                    );
                },
            );
            let (watch, _) = run_on_core(core, stopped(actor), tell);
            extension.links().add_watch(actor, watch);
        });
    }

    /// Ends a watch. No `Terminated` for that actor arrives afterwards, even if it has ended already.
    pub fn unwatch(&mut self, actor: ActorId) {
        Core::running(|core| core.cancel_notices(self.id(), actor));
        if let Some(watch) = self.forget_watch(actor) {
            Core::running(|core| core.remove(watch));
        }
    }

    fn forget_watch(&self, actor: ActorId) -> Option<ActorId> {
        Core::running(|core| {
            core.slots()
                .get(self.id())?
                .read_links(|links| links.remove_watch(actor))
        })
    }
}
