//! An event from one durable entity to another that is not stored. It must not overtake those that are.

use super::directory::{Admission, Directory};
use super::key::Key;
use super::records::send_to_key;
use crate::actor::{EventRecord, Order};
use crate::raw::Payload;
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Info, PooledRecord, Promise, Record, Rejection, ReplyTo,
    Route,
};

pub struct Ordered<M>(pub M, pub Box<Order>);

/// `send_to_key` for an event that may have an order.
pub fn send_in_order(
    route: Route,
    key: &Key,
    message: impl EventRecord,
    order: Option<Box<Order>>,
) {
    Current::with(|core| match order {
        Some(order) => send_to_key(core, route, key, Ordered(message, order)),
        None => send_to_key(core, route, key, message),
    });
}

impl<M: EventRecord> Payload<CoreProtocol> for Ordered<M> {
    const INFO: &'static Info = M::INFO;
    const ASKER: Option<fn(&mut Self) -> ReplyTo> =
        Some(|this| M::ASKER.map_or(ReplyTo::Nowhere, |asker| asker(&mut this.0)));

    fn deliver(mut self, route: Route, core: &Core, slot: &CoreSlot) {
        let is_asked =
            Self::ASKER.is_some_and(|asker| !matches!(asker(&mut self), ReplyTo::Nowhere));
        let admit = |directory: std::rc::Rc<Directory>| {
            Some(
                directory
                    .storage
                    .as_ref()?
                    .admit(core, route.target, &self.1, is_asked),
            )
        };
        match Directory::of(core, route.target).and_then(admit) {
            None | Some(Admission::Now) => self.0.deliver(route, core, slot),
            Some(Admission::Later(number)) => {
                core.hold(route.target, slot, number, PooledRecord::new(route, self))
            }
            Some(Admission::Never(why)) => Record::stage(route, self, |record| why.apply(record)),
        }
    }

    fn reject(self, route: Route, why: &Rejection) {
        // It keeps its order on the way to another host.
        let address = Current::with(|core| {
            let directory = Directory::of(core?, route.target).filter(|_| why.is_moved())?;
            Some((directory.id, directory.key_of(route.target)?))
        });
        match address {
            Some((target, key)) => {
                Current::with(|core| send_to_key(core, Route { target, ..route }, &key, self))
            }
            None => self.0.reject(route, why),
        }
    }
}

impl<M: EventRecord> EventRecord for Ordered<M> {
    type Actor = M::Actor;
    type Event = M::Event;

    fn into_parts(self) -> (M::Event, Promise, Option<Box<Order>>) {
        let (event, reply, _) = self.0.into_parts();
        (event, reply, Some(self.1))
    }

    fn event(&self) -> &M::Event {
        self.0.event()
    }
}
