//! Events that find their handler through the dispatch table, because the sender does not know the actor's type.

use super::header::{Class, Info, Route};
use super::protocol::{CoreProtocol, PooledRecord};
use super::rejection::Rejection;
use super::reply::Promise;
use super::reply_to::ReplyTo;
use crate::outcome::DeadLetterReason;
use crate::raw::Payload;
use crate::scheduler::core::Core;
use crate::scheduler::slots::slot::CoreSlot;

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

impl<E: Send + 'static> Payload<CoreProtocol> for Dynamic<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event);
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.reply.reply_to().clone());

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        if self.reply.is_expired() {
            return self.reject(route, &Rejection::because(DeadLetterReason::Expired));
        }
        let kind = slot.vtable();
        match (kind.handler::<E>(), &kind.actor) {
            (Some(handler), _) => {
                core.port.metrics.handled.add(1);
                handler(route.target, slot, self.event, self.reply.into_reply_to());
            }
            (None, Some(actor)) => {
                (actor.unhandled)(route.target, slot, PooledRecord::new(route, self))
            }
            (None, None) => self.reject(route, &Rejection::because(DeadLetterReason::Unhandled)),
        }
    }

    fn reject(self, route: Route, why: &Rejection) {
        if let Some(Self { event, reply }) = why.try_forward(self) {
            why.dead_letter(route, Self::INFO, Box::new(event));
            why.fail_ask(reply);
        }
    }
}

/// A postponed request whose handler changes nothing, so that it need not be kept once its asker has left.
pub struct PostponedRead<E>(pub Dynamic<E>);

impl<E: Send + 'static> Payload<CoreProtocol> for PostponedRead<E> {
    const INFO: &'static Info = &Info::of::<E>(Class::Event).as_read();
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.0.reply.reply_to().clone());

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        self.0.deliver(route, core, slot);
    }

    fn reject(self, route: Route, why: &Rejection) {
        self.0.reject(route, why);
    }
}
