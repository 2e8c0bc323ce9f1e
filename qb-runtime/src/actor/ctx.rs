use std::fmt;
use std::time::Instant;

use super::{Actor, Addr, Body, EngineHandle, fail_actor};
use crate::outcome::{ActorId, BoxError, Exit};
use crate::raw::CoreBound;
use crate::scheduler::{Chore, Core, Slot};

/// An actor's way to the runtime. A handler or a hook gets it by taking `&mut Ctx<Self>` as its last parameter.
///
/// Whatever is made through it (children, timers, asks, watches) ends with the actor's current value.
pub struct Ctx<A> {
    addr: Addr<A>,
    _stays_on_its_core: CoreBound<Self>,
}

impl<A> Ctx<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId) -> Self {
        Self {
            addr: Addr::new(id),
            _stays_on_its_core: CoreBound::NEW,
        }
    }

    /// This actor's address.
    #[inline]
    pub fn addr(&self) -> Addr<A> {
        self.addr
    }

    /// This actor's identity.
    #[inline]
    pub fn id(&self) -> ActorId {
        self.addr.id()
    }

    /// The index of this actor's core.
    pub fn core(&self) -> usize {
        Core::running(|core| core.index)
    }

    /// The actor that sent the event being handled. `None` for an outside thread, a timer or a hook.
    #[inline]
    pub fn sender(&self) -> Option<ActorId> {
        Core::running(Core::current_sender)
    }

    /// The engine's time, which is virtual in the simulator.
    pub fn now(&self) -> Instant {
        Core::running(|core| core.shared.clock.now_as_instant())
    }

    /// A handle to this actor's engine. What it spawns is not a child of this actor.
    pub fn engine(&self) -> EngineHandle {
        Core::running(|core| EngineHandle::new(core.shared.clone()))
    }

    /// Stops this actor when the handler ends. Events that are still waiting become dead letters.
    #[inline]
    pub fn stop(&mut self) {
        Core::running(|core| core.add_chore(Chore::End(self.id(), Exit::Stopped)));
    }

    /// Fails this actor when the handler returns or next awaits, as if it had returned the error.
    pub fn fail(&mut self, error: impl Into<BoxError>) {
        fail_actor(error.into());
    }

    /// Turns `#[on_tick]` off, or on again. A core does not sleep while one of its actors ticks.
    pub fn set_ticking(&mut self, ticking: bool) {
        Core::running(|core| {
            let ticks = |slot: &Slot| {
                slot.body
                    .kind()
                    .actor
                    .as_ref()
                    .is_some_and(|actor| actor.tick.is_some())
            };
            core.set_ticking(
                self.id(),
                ticking && core.slot(self.id()).is_some_and(ticks),
            );
        });
    }

    /// Spawns a child on this core. It need not be `Send`.
    #[inline]
    pub fn spawn<B: Actor>(&mut self, actor: B) -> Addr<B> {
        Addr::new(Core::running(|core| {
            core.spawn_child(self.id(), Body(actor))
        }))
    }

    /// Spawns a child that `factory` builds on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn spawn_on<B: Actor>(
        &mut self,
        core: usize,
        factory: impl FnOnce() -> B + Send + 'static,
    ) -> Addr<B> {
        self.reserve_on(core).spawn(factory)
    }
}

impl<A> fmt::Debug for Ctx<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ctx").field(&self.addr).finish()
    }
}
