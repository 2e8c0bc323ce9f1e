//! Events that an actor sends to itself later.

use std::marker::PhantomData;
use std::time::Duration;

use super::{Ctx, Event, Handles, records};
use crate::outcome::ActorId;
use crate::raw::{Pooled, Resident};
use crate::scheduler::{Class, Core, Info, Kind, ReturnPath, Role, Route, Slot, Stage, Time};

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

fn fire_when_owner_is_free(core: &Core, id: ActorId, slot: &Slot) {
    core.owner_of(slot)
        .into_iter()
        .for_each(|owner| core.fire(core.id_of(owner), id));
}

impl<A: Handles<E>, E: Event> Resident<Kind> for Once<A, E> {
    const KIND: &'static Kind = &Kind {
        due: |core, id, slot, _| fire_when_owner_is_free(core, id, slot),
        fire: |core, id, slot| {
            let Some((owner, timer)) = core.owner_of(slot).zip(slot.body.take::<Self>()) else {
                return;
            };
            core.release_entry(id, slot);
            core.begin_turn(
                Route::to(core.id_of(owner)),
                &const { Info::of::<E>(Class::Notice) },
            );
            records::handle::<A, E>(
                core,
                core.id_of(owner),
                owner,
                timer.into_inner().0,
                ReturnPath::Nowhere,
            );
        },
        ..Kind::of::<Self>(Role::Timer)
    };
}

impl<A: Handles<E>, E: Event + Clone> Resident<Kind> for Interval<A, E> {
    const KIND: &'static Kind = &Kind {
        due: |core, id, slot, deadline| {
            if core.shared.stage() == Stage::Running {
                slot.body
                    .lend::<Self>()
                    .into_iter()
                    .for_each(|mut interval| interval.deadline = deadline);
                fire_when_owner_is_free(core, id, slot);
            }
        },
        // Armed again only here, so that a busy actor has one tick waiting at most.
        fire: |core, id, slot| {
            let Some((owner, interval)) = core.owner_of(slot).zip(slot.body.lend::<Self>()) else {
                return;
            };
            core.arm_at(
                id,
                interval
                    .deadline
                    .next_beat(interval.period, core.shared.clock.now()),
            );
            core.begin_turn(
                Route::to(core.id_of(owner)),
                &const { Info::of::<E>(Class::Notice) },
            );
            let event = interval.event.clone();
            drop(interval);
            records::handle::<A, E>(core, core.id_of(owner), owner, event, ReturnPath::Nowhere);
        },
        ..Kind::of::<Self>(Role::Timer)
    };
}

impl<A> Ctx<A> {
    /// Sends `event` to this actor after `delay`, and never sooner. The delay counts from the end of the core's pass.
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
    fn add_timer<T: Resident<Kind>>(&self, delay: Duration, timer: T) -> TimerId {
        Core::running(|core| {
            let (id, slot) = core.open_entry::<T>();
            slot.body.put(Pooled::new(timer));
            core.adopt_for_current(id, slot);
            core.arm(id, delay);
            TimerId(id)
        })
    }

    /// Cancels a timer of this actor. Its event does not arrive, even if it is due already.
    ///
    /// Returns `false` if it has fired or was cancelled before.
    #[inline]
    pub fn cancel(&mut self, TimerId(timer): TimerId) -> bool {
        Core::running(|core| {
            let is_mine = core
                .slot(timer)
                .is_some_and(|slot| slot.parent.get() as usize == self.id().slot());
            if is_mine {
                core.remove(timer);
            }
            is_mine
        })
    }
}
