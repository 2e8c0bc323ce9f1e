use std::marker::PhantomData;
use std::time::Instant;

use crate::outcome::{ActorId, BoxError, Cause, Exit};
use crate::raw::CoreBound;
use crate::scheduler::{Core, CoreSlot, Deferred};

/// An actor's way to the runtime. A handler or a hook gets it by taking `&mut Ctx<Self>` as its last parameter.
///
/// Whatever is made through it (children, timers, asks, watches) ends with the actor's current value.
///
/// # Example
#[doc = with_counter!()]
/// #[actor]
/// struct OneShot;
///
/// #[actor]
/// impl OneShot {
///     #[on]
///     fn get(&self, _: Get, ctx: &mut Ctx<Self>) -> u64 {
///         ctx.stop();
///         ctx.core() as u64
///     }
/// }
///
/// let once = engine.spawn_on(0, || OneShot);
/// assert_eq!(once.ask(Get).wait()?, 0);
/// assert!(once.ask(Get).wait().is_err());
#[doc = end_example!()]
pub struct Ctx<A> {
    id: ActorId,
    actor: PhantomData<fn(A) -> A>,
    _stays_on_its_core: CoreBound<Self>,
}

impl<A> Ctx<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId) -> Self {
        Self {
            id,
            actor: PhantomData,
            _stays_on_its_core: CoreBound::NEW,
        }
    }

    /// This actor's identity.
    #[inline]
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The index of this actor's core.
    pub fn core(&self) -> usize {
        Core::running(|core| core.index)
    }

    /// The actor that sent the event being handled. `None` for an outside thread, a timer or a hook.
    #[inline]
    pub fn sender(&self) -> Option<ActorId> {
        Core::running(|core| core.turn.sender())
    }

    /// The engine's time, which is virtual in the simulator.
    pub fn now(&self) -> Instant {
        Core::running(|core| core.shared.clock.now_as_instant())
    }

    /// Stops this actor when the handler ends. Events that are still waiting become dead letters.
    #[inline]
    pub fn stop(&mut self) {
        Core::running(|core| core.defer(Deferred::End(self.id(), Exit::Stopped)));
    }

    /// Fails this actor when the handler returns or next awaits, as if it had returned the error.
    pub fn fail(&mut self, error: impl Into<BoxError>) {
        fail_actor(error.into());
    }

    /// Turns `#[on_tick]` off, or on again. A core does not sleep while one of its actors ticks.
    pub fn set_ticking(&mut self, ticking: bool) {
        Core::running(|core| {
            let ticks = |slot: &CoreSlot| {
                slot.vtable()
                    .actor
                    .as_ref()
                    .is_some_and(|actor| actor.tick.is_some())
            };
            core.set_ticking(
                self.id(),
                ticking && core.slots.get(self.id()).is_some_and(ticks),
            );
        });
    }
}

/// A handler or a hook returned an error.
#[cold]
pub fn fail_actor(error: BoxError) {
    let cause = Cause::error(error);
    Core::running(|core| core.fail_turn(cause));
}
