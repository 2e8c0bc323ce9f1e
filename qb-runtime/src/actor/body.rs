//! An actor as the scheduler stores it.

use super::{Actor, Turn, Unhandled, Variant};
use crate::outcome::ActorId;
use crate::raw::Resident;
use crate::scheduler::{ActorHooks, Kind, ReturnPath, Role, Slot};

pub struct Body<A>(pub A);

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn call_actor<A: 'static, T>(
    id: ActorId,
    slot: &Slot,
    reply: ReturnPath,
    call: impl FnOnce(&mut A, &mut Turn<A, T>),
) {
    let mut turn = Turn::new(id, reply);
    let mut body = slot
        .body
        .lend::<Body<A>>()
        .expect("an actor is called only when it is in its slot");
    call(&mut body.0, &mut turn);
}

impl<A: Actor> Resident<Kind> for Body<A> {
    const KIND: &'static Kind = &Kind {
        actor: Some(ActorHooks {
            name: A::NAME,
            capacity: A::CAPACITY,
            start: if A::ON_START.is_none() {
                None
            } else {
                Some(|id, slot| {
                    call_actor(id, slot, ReturnPath::Nowhere, |actor, turn| {
                        A::ON_START.into_iter().for_each(|hook| hook(actor, turn))
                    })
                })
            },
            stop: if A::ON_STOP.is_none() {
                None
            } else {
                Some(|id, slot, exit| {
                    call_actor(id, slot, ReturnPath::Nowhere, |actor, turn| {
                        A::ON_STOP
                            .into_iter()
                            .for_each(|hook| hook(actor, exit, turn))
                    });
                })
            },
            tick: if A::ON_TICK.is_none() {
                None
            } else {
                Some(|id, slot| {
                    call_actor(id, slot, ReturnPath::Nowhere, |actor, turn| {
                        A::ON_TICK.into_iter().for_each(|hook| hook(actor, turn))
                    })
                })
            },
            unhandled: |id, slot, event| {
                call_actor(
                    id,
                    slot,
                    ReturnPath::Nowhere,
                    |actor: &mut A, _: &mut Turn<A, ()>| Unhandled::offer(id, actor, event),
                );
            },
            variant: |slot| {
                slot.body
                    .lend::<Self>()
                    .map_or(Variant::NONE, |body| body.0.variant())
            },
            handler: |event| {
                A::EVENTS
                    .iter()
                    .find(|entry| entry.event == event)
                    .map(|entry| entry.handler)
            },
        }),
        ..Kind::of::<A>(Role::Actor)
    };
}
