//! An event from one durable entity to another that is not stored. It must not overtake those that are.

use std::mem::MaybeUninit;

use super::directory::{Admission, Directory};
use super::key::Key;
use super::records::send_to_key_plainly;
use crate::actor::{EventRecord, Order};
use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Info, PooledRecord, Promise, Record, Rejection, ReplyTo,
    Route,
};

/// Other senders' events to a durable entity have this form too, with no order, so that its way is compiled once.
pub struct Ordered<M>(pub M, pub Option<Box<Order>>);

pub fn send_in_order(
    route: Route,
    key: &Key,
    message: impl EventRecord,
    order: Option<Box<Order>>,
) {
    send_to_key_plainly(route, key, Ordered(message, order));
}

fn admit(core: &Core, entity: ActorId, order: &Order, asker: ReplyTo) -> Admission {
    let is_asked = !matches!(asker, ReplyTo::Nowhere);
    drop(asker);
    Directory::of(core, entity)
        .and_then(|directory| {
            Some(
                directory
                    .storage
                    .as_ref()?
                    .admit(core, entity, order, is_asked),
            )
        })
        .unwrap_or(Admission::Now)
}

/// The directory and the key of an entity that has moved to another host.
fn address_if_moved(entity: ActorId, why: &Rejection) -> Option<(ActorId, Key)> {
    Current::with(|core| {
        let directory = Directory::of(core?, entity).filter(|_| why.is_moved())?;
        Some((directory.id, directory.key_of(entity)?))
    })
}

impl<M: EventRecord> Payload<CoreProtocol> for Ordered<M> {
    const INFO: &'static Info = M::INFO;
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.0.asker());

    #[inline]
    fn deliver(mut self, route: Route, core: &Core, slot: &CoreSlot) {
        let admission = match &self.1 {
            Some(order) => admit(core, route.target, order, self.0.asker()),
            None => Admission::Now,
        };
        match admission {
            Admission::Now => self.0.deliver(route, core, slot),
            Admission::Later(number) => {
                core.hold(route.target, slot, number, PooledRecord::new(route, self))
            }
            Admission::Never(why) => {
                why.apply(Record::new(route, self, &mut MaybeUninit::uninit()))
            }
        }
    }

    fn reject(self, route: Route, why: &Rejection) {
        // It keeps its order on the way to another host.
        if self.1.is_some()
            && let Some((target, key)) = address_if_moved(route.target, why)
        {
            return send_to_key_plainly(Route { target, ..route }, &key, self);
        }
        self.0.reject(route, why);
    }
}

impl<M: EventRecord> EventRecord for Ordered<M> {
    type Actor = M::Actor;
    type Event = M::Event;

    fn into_parts(self) -> (M::Event, Promise, Option<Box<Order>>) {
        let (event, reply, _) = self.0.into_parts();
        (event, reply, self.1)
    }

    fn event(&self) -> &M::Event {
        self.0.event()
    }
}
