//! Events that no handler takes in the actor's present state.

use std::any::TypeId;
use std::rc::Rc;

use super::traits::{Event, Handlers};
use super::transaction::WithReceipt;
use super::turn::Turn;
use super::unhandled::Unhandled;
use super::value::ActorValue;
use crate::outcome::ActorId;
use crate::scheduler::{Core, CoreSlot, Dynamic, PooledRecord, Promise, ReplyTo, Route};

impl<A, T> Turn<A, T> {
    /// No handler of the event matches the actor's state.
    pub fn unhandled<E: Event<Reply = T>>(&mut self, actor: &mut A, event: E)
    where
        A: Handlers,
    {
        let (id, event) = (self.ctx().id(), self.repack(event));
        offer_unhandled(id, actor, event);
    }

    /// No handler matches, and one has `else = postpone`. `ready` says whether one would match.
    pub fn postpone<E: Event<Reply = T>>(&mut self, event: E, ready: fn(&A) -> bool)
    where
        A: 'static,
    {
        let (id, event) = (self.ctx().id(), self.repack(event));
        postpone_until(id, event, TypeId::of::<E>(), ready);
    }

    /// Makes a record of the event again, with its reply.
    fn repack<E: Event<Reply = T>>(&mut self, event: E) -> PooledRecord {
        let (id, reply) = (self.ctx().id(), Promise::new(self.take_reply()));
        Core::running(|core| {
            core.port.metrics.handled.add(-1);
            let event = Dynamic { event, reply };
            if core.gate.is_closed()
                && let Some(receipt) = core.gate.replace_receipt(None)
            {
                return PooledRecord::new(Route::to(id), WithReceipt(event, receipt));
            }
            core.repack(id, event)
        })
    }
}

pub fn offer_unhandled<A: Handlers>(id: ActorId, actor: &mut A, event: PooledRecord) {
    let unhandled = Unhandled::new(id, event, actor.variant());
    if let Some(hook) = A::ON_UNHANDLED {
        hook(actor, unhandled, &mut Turn::new(id, ReplyTo::Nowhere));
    }
}

fn postpone_until<A: 'static>(id: ActorId, event: PooledRecord, of: TypeId, ready: fn(&A) -> bool) {
    let is_ready = move |slot: &CoreSlot| {
        slot.value
            .borrow_mut::<ActorValue<A>>()
            .is_some_and(|actor| ready(&actor.0))
    };
    Core::running(|core| {
        let slot = core
            .slots
            .get(id)
            .expect("an actor that is running has a slot");
        core.postpone_until_ready(id, slot, event, of, &|| Rc::new(is_ready));
    });
}
