//! Events that an actor sends to itself later.

use std::marker::PhantomData;
use std::time::Duration;

use super::ctx::Ctx;
use super::records;
use super::traits::{Event, Handles};
use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Class, Core, CoreSlot, Info, ReplyTo, Role, Route, Stage, VTable};
use crate::sys::Time;

/// Names a timer for [`Ctx::cancel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TimerId(ActorId);

struct Once<A, E>(E, PhantomData<fn() -> A>);

struct Interval<A, E> {
    event: E,
    period: Duration,
    deadline: Time,
    actor: PhantomData<fn() -> A>,
}

fn fire_when_owner_is_free(core: &Core, id: ActorId, slot: &CoreSlot) {
    if let Some(owner) = core.slots().owner_of(slot) {
        core.fire(core.slots().id_of(owner), id);
    }
}

impl<A: Handles<E>, E: Event> HasVTable<VTable> for Once<A, E> {
    const VTABLE: &'static VTable = &VTable {
        due: |core, id, slot, _| fire_when_owner_is_free(core, id, slot),
        fire: |core, id, slot| {
            let Some((owner, timer)) = core.slots().owner_of(slot).zip(slot.value.take::<Self>())
            else {
                return;
            };
            core.release_entry(id, slot);
            core.begin_notice(
                Route::to(core.slots().id_of(owner)),
                &const { Info::of::<E>(Class::Notice) },
                Some(id),
            );
            records::handle::<A, E>(
                core,
                core.slots().id_of(owner),
                owner,
                timer.into_inner().0,
                ReplyTo::Nowhere,
            );
        },
        ..VTable::of::<Self>(Role::Timer)
    };
}

impl<A: Handles<E>, E: Event + Clone> HasVTable<VTable> for Interval<A, E> {
    const VTABLE: &'static VTable = &VTable {
        due: |core, id, slot, deadline| {
            if core.shared().stage() == Stage::Running {
                if let Some(mut interval) = slot.value.borrow_mut::<Self>() {
                    interval.deadline = deadline;
                }
                fire_when_owner_is_free(core, id, slot);
            }
        },
        // Armed again only here, so that a busy actor has one tick waiting at most.
        fire: |core, id, slot| {
            let Some((owner, interval)) = core
                .slots()
                .owner_of(slot)
                .zip(slot.value.borrow_mut::<Self>())
            else {
                return;
            };
            core.arm_at(
                id,
                interval
                    .deadline
                    .next_multiple(interval.period, core.shared().clock.now()),
            );
            core.begin_notice(
                Route::to(core.slots().id_of(owner)),
                &const { Info::of::<E>(Class::Notice) },
                Some(id),
            );
            let event = interval.event.clone();
            drop(interval);
            records::handle::<A, E>(
                core,
                core.slots().id_of(owner),
                owner,
                event,
                ReplyTo::Nowhere,
            );
        },
        ..VTable::of::<Self>(Role::Timer)
    };
}

impl<A> Ctx<A> {
    /// Sends `event` to this actor after `delay`, and never sooner. The delay counts from the end of the core's pass.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// #[event]
    /// struct Expire;
    ///
    /// #[actor]
    /// struct Session;
    ///
    /// #[actor]
    /// impl Session {
    ///     #[on_start]
    ///     fn start(&mut self, ctx: &mut Ctx<Self>) {
    ///         ctx.after(Duration::from_millis(1), Expire);
    ///     }
    ///
    ///     #[on]
    ///     fn expire(&self, _: Expire, ctx: &mut Ctx<Self>) {
    ///         ctx.stop();
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().start()?;
    /// assert_eq!(engine.spawn(Session).stopped().wait()?, qb_runtime::Exit::Stopped);
    #[doc = end_example!()]
    #[inline]
    pub fn after<E: Event>(&mut self, delay: Duration, event: E) -> TimerId
    where
        A: Handles<E>,
    {
        self.add_timer(delay, Once::<A, E>(event, PhantomData))
    }

    /// Sends a clone of `event` to this actor every `period`, without drift. Ticks that are missed are not made up.
    ///
    /// # Panics
    /// If `period` is zero.
    ///
    /// # Example
    #[doc = with_prelude!()]
    /// #[event]
    /// #[derive(Clone)]
    /// struct Tick;
    ///
    /// #[actor]
    /// struct Countdown(u32);
    ///
    /// #[actor]
    /// impl Countdown {
    ///     #[on_start]
    ///     fn start(&mut self, ctx: &mut Ctx<Self>) {
    ///         ctx.every(Duration::from_millis(1), Tick);
    ///     }
    ///
    ///     #[on]
    ///     fn tick(&mut self, _: Tick, ctx: &mut Ctx<Self>) {
    ///         self.0 -= 1;
    ///         if self.0 == 0 {
    ///             ctx.stop();
    ///         }
    ///     }
    /// }
    ///
    /// let engine = Engine::builder().start()?;
    /// engine.spawn(Countdown(3)).stopped().wait()?;
    /// assert_eq!(engine.stats().handled(), 3);
    #[doc = end_example!()]
    #[track_caller]
    pub fn every<E: Event + Clone>(&mut self, period: Duration, event: E) -> TimerId
    where
        A: Handles<E>,
    {
        assert!(
            !period.is_zero(),
            "the period of `ctx.every` is zero: give a longer one, or use `#[on_tick]` to run on every pass"
        );
        self.add_timer(
            period,
            Interval::<A, E> {
                event,
                period,
                deadline: Time::NEVER,
                actor: PhantomData,
            },
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add_timer<T: HasVTable<VTable>>(&self, delay: Duration, timer: T) -> TimerId {
        Core::running(|core| {
            let (id, slot) = core.slots().insert::<T>();
            slot.value.put(Pooled::new(timer));
            core.adopt_for_current(id, slot);
            core.arm(id, delay);
            TimerId(id)
        })
    }

    /// Cancels a timer of this actor. Its event does not arrive, even if it is due already or was postponed.
    ///
    /// Returns `false` if its event has been handled, or it was cancelled before.
    #[inline]
    pub fn cancel(&mut self, TimerId(timer): TimerId) -> bool {
        Core::running(|core| {
            let is_mine = core
                .slots()
                .get(timer)
                .is_some_and(|slot| slot.is_owned_by(self.id()));
            if is_mine {
                core.remove(timer);
            }
            core.cancel_notices(self.id(), timer) || is_mine
        })
    }
}
