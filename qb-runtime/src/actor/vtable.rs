//! How the scheduler calls an actor's hooks without knowing its type.

use super::states::offer_unhandled;
use super::traits::{Actor, call_hook};
use super::value::ActorValue;
use crate::raw::HasVTable;
use crate::scheduler::{ActorHooks, Role, VTable, Variant};

impl<A: Actor> HasVTable<VTable> for ActorValue<A> {
    const VTABLE: &'static VTable = &VTable {
        actor: Some(ActorHooks {
            name: A::NAME,
            capacity: A::CAPACITY,
            // A durable actor that has been spawned finds that out in its start.
            start: if A::ON_START.is_none() && A::PERSISTENCE.is_none() {
                None
            } else {
                Some(|id, slot| {
                    call_hook(id, slot, |actor: &mut A, turn| {
                        if let Some(hook) = A::ON_START {
                            hook(actor, turn);
                        }
                    })
                })
            },
            stop: if A::ON_STOP.is_none() {
                None
            } else {
                Some(|id, slot, exit| {
                    call_hook(id, slot, |actor: &mut A, turn| {
                        if let Some(hook) = A::ON_STOP {
                            hook(actor, exit, turn);
                        }
                    });
                })
            },
            tick: if A::ON_TICK.is_none() {
                None
            } else {
                Some(|id, slot| {
                    call_hook(id, slot, |actor: &mut A, turn| {
                        if let Some(hook) = A::ON_TICK {
                            hook(actor, turn);
                        }
                    })
                })
            },
            unhandled: |id, slot, event| {
                call_hook(id, slot, |actor: &mut A, _| {
                    offer_unhandled(id, actor, event)
                });
            },
            variant: |slot| {
                slot.value
                    .borrow_mut::<Self>()
                    .map_or(Variant::NONE, |body| body.0.variant())
            },
            handler: |event| {
                // An iterator would cost a debug build several more functions for each actor.
                let mut entries = A::EVENTS;
                while let [entry, rest @ ..] = entries {
                    if entry.event == event {
                        return Some(entry.handler);
                    }
                    entries = rest;
                }
                None
            },
        }),
        ..VTable::of::<A>(Role::Actor)
    };
}
