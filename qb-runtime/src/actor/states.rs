//! Events that no handler takes in the actor's present state.

use super::traits::{Event, Handlers};
use super::turn::Turn;
use super::unhandled::Unhandled;
use crate::outcome::ActorId;
use crate::scheduler::{Core, Dynamic, PooledRecord, Promise, ReplyTo};

impl<A, T> Turn<A, T> {
    /// No handler of the event matches the actor's state.
    pub fn unhandled<E: Event<Reply = T>>(&mut self, actor: &mut A, event: E)
    where
        A: Handlers,
    {
        let id = self.ctx().id();
        let event = Dynamic {
            event,
            reply: Promise::new(self.take_reply()),
        };
        let event = Core::running(|core| {
            core.port.metrics.handled.add(-1);
            core.repack(id, event)
        });
        offer_unhandled(id, actor, event);
    }
}

pub fn offer_unhandled<A: Handlers>(id: ActorId, actor: &mut A, event: PooledRecord) {
    let unhandled = Unhandled::new(id, event, actor.variant());
    if let Some(hook) = A::ON_UNHANDLED {
        hook(actor, unhandled, &mut Turn::new(id, ReplyTo::Nowhere));
    }
}
