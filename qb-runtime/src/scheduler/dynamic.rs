//! Events that find their handler through the dispatch table, because the sender does not know the actor's type.

use std::any::TypeId;

use super::{Class, Core, Info, Parcel, Promise, Refusal, ReturnPath, Route, Slot, Wire};
use crate::outcome::{ChildFailed, DeadLetterReason};
use crate::raw::Payload;

pub struct Dynamic<E> {
    pub event: E,
    pub reply: Promise,
}

impl<E> Dynamic<E> {
    pub fn new(event: E) -> Self {
        Self {
            event,
            reply: Promise::default(),
        }
    }
}

impl<E: Send + 'static> Payload<Wire> for Dynamic<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event);

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        let kind = slot.body.kind();
        match (kind.handler(TypeId::of::<E>()), &kind.actor) {
            (Some(handler), _) => {
                core.port.vitals.handled.add(1);
                handler(
                    route.target,
                    slot,
                    &mut Some(self.event),
                    self.reply.into_path(),
                );
            }
            (None, Some(actor)) => (actor.unhandled)(route.target, slot, Parcel::new(route, self)),
            (None, None) => self.refuse(route, &Refusal::because(DeadLetterReason::Unhandled)),
        }
    }

    fn refuse(self, route: Route, why: &Refusal) {
        why.dead_letter(route, Self::INFO, Box::new(self.event));
        self.reply.into_path().fail(why.ask_error());
    }
}

/// A parent without a handler for it is not told.
impl Payload<Wire> for ChildFailed {
    const INFO: &'static Info = &Info::of::<Self>(Class::Notice);

    fn deliver(self, route: Route, core: &Core, slot: &Slot) {
        if let Some(handler) = slot.body.kind().handler(TypeId::of::<Self>()) {
            core.port.vitals.handled.add(1);
            handler(route.target, slot, &mut Some(self), ReturnPath::Nowhere);
        }
    }

    fn refuse(self, _: Route, _: &Refusal) {}
}
