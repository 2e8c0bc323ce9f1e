//! A watch is a `stopped()` ask that the watcher owns.

use crate::actor::{Ctx, Handles, Turn};
use crate::ask::{OnReply, run_on_core, stopped};
use crate::outcome::{ActorId, AskError, Exit, Terminated};
use crate::scheduler::{Class, Core, Info, ReturnPath, Route};

impl<A> Ctx<A> {
    /// Asks for one [`Terminated`] when that actor ends, or at once if it has. A restart is not an end.
    ///
    /// Watching an actor twice is the same as watching it once.
    pub fn watch(&mut self, actor: ActorId)
    where
        A: Handles<Terminated>,
    {
        Core::running(|core| {
            let Some(extra) = core.slot(self.id()).map(|slot| slot.ensure_extra()) else {
                return;
            };
            if extra.watches.borrow().contains_key(&actor) {
                return;
            }
            let tell = OnReply::<A, _, false>::new(
                move |watcher: &mut A, exit: Result<Exit, AskError>, ctx: &mut Self| {
                    ctx.forget_watch(actor);
                    Core::running(|core| {
                        core.begin_turn(
                            Route {
                                target: ctx.id(),
                                sender: Some(actor),
                            },
                            &const { Info::of::<Terminated>(Class::Notice) },
                        );
                        core.port.vitals.handled.add(1);
                    });
                    watcher.handle(
                        Terminated {
                            actor,
                            exit: exit.unwrap_or(Exit::Gone),
                        },
                        &mut Turn::new(ctx.id(), ReturnPath::Nowhere),
                    );
                },
            );
            let (watch, _) = run_on_core(core, stopped(actor), tell);
            extra.watches.borrow_mut().insert(actor, watch);
        });
    }

    /// Ends a watch. No `Terminated` for that actor arrives afterwards, even if it has ended already.
    pub fn unwatch(&mut self, actor: ActorId) {
        self.forget_watch(actor)
            .into_iter()
            .for_each(|watch| Core::running(|core| core.remove(watch)));
    }

    fn forget_watch(&self, actor: ActorId) -> Option<ActorId> {
        Core::running(|core| {
            core.slot(self.id())?
                .extra()?
                .watches
                .borrow_mut()
                .remove(&actor)
        })
    }
}
