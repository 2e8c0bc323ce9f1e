use std::marker::PhantomData;
use std::time::{Duration, Instant, SystemTime};

use crate::outcome::{ActorId, BoxError, Cause, Exit};
use crate::raw::CoreBound;
use crate::scheduler::{Core, CoreSlot, Deferred, ReplyTo};
use crate::sys::Time;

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
    /// Of the request in hand, on the engine's clock. `NEVER` if there is none.
    deadline: Time,
    actor: PhantomData<fn(A) -> A>,
    _stays_on_its_core: CoreBound<Self>,
}

impl<A> Ctx<A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(id: ActorId) -> Self {
        Self {
            id,
            deadline: Time::NEVER,
            actor: PhantomData,
            _stays_on_its_core: CoreBound::NEW,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn for_request(id: ActorId, reply: &ReplyTo) -> Self {
        let deadline = if reply.has_deadline() {
            deadline_here(reply)
        } else {
            Time::NEVER
        };
        Self {
            deadline,
            ..Self::new(id)
        }
    }

    /// This actor's identity.
    #[inline]
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The index of this actor's core.
    pub fn core(&self) -> usize {
        Core::running(|core| core.index())
    }

    /// The actor that sent the event being handled. `None` for an outside thread, a timer or a hook.
    #[inline]
    pub fn sender(&self) -> Option<ActorId> {
        Core::running(|core| core.turn().sender())
    }

    /// The engine's time, which is virtual in the simulator.
    pub fn now(&self) -> Instant {
        Core::running(|core| core.shared().clock.now_as_instant())
    }

    /// The system's time, by which reminders are due. A simulator's is virtual: it begins on 1 January 2025, and goes on
    /// from a crash when the next simulator is given the same store.
    pub fn system_time(&self) -> SystemTime {
        Core::running(|core| core.shared().clock.system_time())
    }

    /// The time until the [`deadline`](crate::Ask::deadline) of the request being handled, and zero once that has passed.
    ///
    /// `None` if it has none, and in a hook or a callback.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// #[event(reply = Option<Duration>)]
    /// struct Budget;
    ///
    /// #[actor]
    /// struct Planner;
    ///
    /// #[actor]
    /// impl Planner {
    ///     #[on]
    ///     fn budget(&self, _: Budget, ctx: &mut Ctx<Self>) -> Option<Duration> {
    ///         ctx.time_left()
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().cores(1).start()?;
    /// let (planner, minute) = (engine.spawn(Planner), Duration::from_secs(60));
    /// assert!(planner.ask(Budget).deadline(minute).wait()?.is_some_and(|left| left <= minute));
    /// assert_eq!(planner.ask(Budget).timeout(minute).wait()?, None);
    #[doc = end_example!()]
    pub fn time_left(&self) -> Option<Duration> {
        (self.deadline != Time::NEVER)
            .then(|| Core::running(|core| self.deadline.since(core.shared().clock.now())))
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
                ticking && core.slots().get(self.id()).is_some_and(ticks),
            );
        });
    }
}

/// The request's deadline on this engine's clock, which need not be the asker's.
#[cold]
fn deadline_here(reply: &ReplyTo) -> Time {
    let now = Core::running(|core| core.shared().clock.now());
    reply
        .time_left()
        .map_or(Time::NEVER, |left| now.after(left))
}

/// A handler or a hook returned an error.
#[cold]
pub fn fail_actor(error: BoxError) {
    let cause = Cause::error(error);
    Core::running(|core| core.fail_turn(cause));
}
