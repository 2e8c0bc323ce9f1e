//! Events that no handler takes in the actor's present state.

use std::any::{TypeId, type_name};
use std::rc::Rc;

use super::traits::{Event, Handlers, Handles};
use super::turn::Turn;
use super::unhandled::Unhandled;
use super::value::ActorValue;
use crate::outcome::{ActorId, short_name};
use crate::scheduler::{Core, CoreSlot, Dynamic, Outcome, PooledRecord, Promise, ReplyTo, Until};

impl<A, T> Turn<A, T> {
    /// No handler of the event matches the actor's state.
    pub fn unhandled<E: Event<Reply = T>>(&mut self, actor: &mut A, event: E)
    where
        A: Handles<E>,
    {
        let (id, event) = (self.ctx().id(), self.repack(event));
        offer(id, actor, short_name(type_name::<E>()), event);
    }

    /// No handler matches, and one has `else = postpone`. `ready` says whether one would match.
    pub fn postpone<E: Event<Reply = T>>(&mut self, event: E, ready: fn(&A) -> bool)
    where
        A: Handles<E>,
    {
        let (id, event) = (self.ctx().id(), self.repack(event));
        postpone_until(id, event, TypeId::of::<E>(), ready);
    }

    /// Postpones the event until this value has ended.
    pub(super) fn leave_to_successor<E: Event<Reply = T>>(
        &mut self,
        event: E,
        is_forgetting: fn(ActorId) -> bool,
    ) where
        A: Handles<E>,
    {
        let (id, event) = (self.ctx().id(), self.repack(event));
        let is_ready =
            move |slot: &CoreSlot| Core::running(|core| !is_forgetting(core.slots().id_of(slot)));
        postpone_until_slot(id, event, TypeId::of::<()>(), is_ready);
    }

    /// Makes a record of the event again, with its reply. A stored event needs none, since it is still in its store.
    fn repack<E: Event<Reply = T>>(&mut self, event: E) -> Option<PooledRecord>
    where
        A: Handles<E>,
    {
        let (id, reply) = (self.ctx().id(), self.take_reply());
        Core::running(|core| {
            core.port().metrics.handled.add(-1);
            let is_stored = core.gate().set_outcome(|| Outcome::Unhandled);
            (!is_stored).then(|| {
                core.repack(
                    id,
                    Dynamic {
                        event,
                        reply: Promise::new(reply),
                    },
                    A::WRITES,
                )
            })
        })
    }
}

pub fn offer_unhandled<A: Handlers>(id: ActorId, actor: &mut A, event: PooledRecord) {
    offer(
        id,
        actor,
        event.info().event().unwrap_or_default(),
        Some(event),
    );
}

fn offer<A: Handlers>(id: ActorId, actor: &mut A, name: &'static str, event: Option<PooledRecord>) {
    let unhandled = Unhandled::new(id, name, event, actor.variant());
    if let Some(hook) = A::ON_UNHANDLED {
        hook(actor, unhandled, &mut Turn::new(id, ReplyTo::Nowhere));
    }
}

fn postpone_until<A: 'static>(
    id: ActorId,
    event: Option<PooledRecord>,
    of: TypeId,
    ready: fn(&A) -> bool,
) {
    let is_ready = move |slot: &CoreSlot| {
        slot.value
            .borrow_mut::<ActorValue<A>>()
            .is_some_and(|actor| ready(&actor.0))
    };
    postpone_until_slot(id, event, of, is_ready);
}

fn postpone_until_slot(
    id: ActorId,
    event: Option<PooledRecord>,
    of: TypeId,
    is_ready: impl Fn(&CoreSlot) -> bool + Copy + 'static,
) {
    Core::running(|core| {
        let slot = core
            .slots()
            .get(id)
            .expect("an actor that is running has a slot");
        match event {
            Some(event) => core.postpone_until_ready(id, slot, event, of, &|| Rc::new(is_ready)),
            None => {
                _ = core
                    .gate()
                    .set_outcome(|| Outcome::Postponed(Until::Ready(Rc::new(is_ready))))
            }
        }
    });
}
