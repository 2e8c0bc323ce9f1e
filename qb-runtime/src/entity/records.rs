//! The way of an event to an entity: to the key's directory, and from there to the actor or its backlog.

use super::directory::Directory;
use super::key::{Key, MAX_KEY_BYTES};
use super::table::RowId;
use super::wake::Place;
use crate::outcome::{ActorId, AskError, DeadLetterReason};
use crate::raw::{HasVTable, NextRoute, Payload};
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Info, Record, Rejection, Role, Route, VTable,
    current_span, send_from,
};

/// `route.target` is the directory of the key's home core.
#[inline]
pub fn send_to_key<M: Payload<CoreProtocol>>(
    core: Option<&Core>,
    route: Route,
    key: &Key,
    message: M,
) {
    if key.is_too_long() {
        return Record::stage(route, message, |record| refuse(record, key));
    }
    send_from(core, route, Keyed(key.clone(), message));
}

/// From a route to a directory, for a snapshot that counts what waits. It stays as it is if the key is asleep.
fn to_awake_entity(core: &Core, route: Route, key: &Key) -> Route {
    let actor = Directory::at(core, route.target.unmarked()).and_then(|directory| {
        let mut table = directory.table.try_borrow_mut().ok()?;
        let row = table.find(key)?;
        Some(table.row(row).actor())
    });
    actor.map_or(route, |target| Route { target, ..route })
}

#[cold]
fn refuse(record: Record<'_>, key: &Key) {
    let why = format!(
        "its key has {} bytes, and the limit is {MAX_KEY_BYTES}",
        key.as_bytes().len()
    );
    Rejection::because(DeadLetterReason::KeyTooLong)
        .with_error(AskError::refused(why.into()))
        .apply(record);
}

struct Keyed<M>(Key, M);

impl<M: Payload<CoreProtocol>> Payload<CoreProtocol> for Keyed<M> {
    const INFO: &'static Info = M::INFO;
    const NEXT_ROUTE: Option<NextRoute<CoreProtocol, Self>> =
        Some(|this, route, core| to_awake_entity(core, route, &this.0));

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let directory = Directory::in_slot(slot).expect("a key's events go to a directory");
        let place = directory.locate(core, &self.0);
        if let Place::Awake(_, target) = place
            && let Some(slot) = core
                .slots
                .get(target)
                .filter(|slot| slot.is_open_for(target))
            && current_span().is_none()
        {
            let route = Route { target, ..route };
            core.begin_turn(route, M::INFO);
            return self.1.deliver(route, core, slot);
        }
        self.deliver_slowly(route, core, &directory, place);
    }

    fn reject(self, route: Route, why: &Rejection) {
        self.1.reject(route, why);
    }
}

impl<M: Payload<CoreProtocol>> Keyed<M> {
    #[inline(never)]
    fn deliver_slowly(self, route: Route, core: &Core, directory: &Directory, place: Place) {
        let to = |target| Route { target, ..route };
        let reject = |route, message, why: Rejection| {
            Record::stage(route, message, |record| why.apply(record))
        };
        match place {
            Place::Awake(row, actor) | Place::Waking(row, actor) => {
                if directory.add_waiting(core, row) {
                    core.forward(
                        to(actor),
                        Waiting {
                            message: self.1,
                            directory: directory.id,
                            row,
                        },
                    );
                } else {
                    reject(
                        to(actor),
                        self.1,
                        Rejection::because(DeadLetterReason::Overloaded),
                    );
                }
                if matches!(place, Place::Waking(..)) {
                    directory.start(core, actor);
                }
            }
            Place::Moved(other) => send_from(Some(core), to(other), self),
            Place::Nowhere => reject(route, self.1, core.why_closed()),
        }
    }
}

/// An event that is counted as waiting for its entity.
struct Waiting<M> {
    message: M,
    directory: ActorId,
    row: RowId,
}

fn remove_waiting(core: Option<&Core>, directory: ActorId, row: RowId) {
    if let Some(core) = core
        && let Some(directory) = Directory::at(core, directory)
    {
        directory.remove_waiting(core, row);
    }
}

impl<M: Payload<CoreProtocol>> Payload<CoreProtocol> for Waiting<M> {
    const INFO: &'static Info = M::INFO;

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        remove_waiting(Some(core), self.directory, self.row);
        self.message.deliver(route, core, slot);
    }

    fn reject(self, route: Route, why: &Rejection) {
        Current::with(|core| remove_waiting(core, self.directory, self.row));
        self.message.reject(route, why);
    }
}

/// An entry on the key's home core that stands for it in a `Recipient`, which has room only for an id.
pub struct Proxy {
    pub directory: ActorId,
    pub key: Key,
}

impl HasVTable<VTable> for Proxy {
    const VTABLE: &'static VTable = &VTable::of::<Self>(Role::Other);
}

pub struct ViaProxy<M>(pub M);

impl<M: Payload<CoreProtocol>> Payload<CoreProtocol> for ViaProxy<M> {
    const INFO: &'static Info = M::INFO;
    const NEXT_ROUTE: Option<NextRoute<CoreProtocol, Self>> = Some(|_, route, core| {
        let slot = core.slots.get(route.target.unmarked());
        match slot.and_then(|slot| slot.value.borrow_mut::<Proxy>()) {
            Some(proxy) => {
                let target = proxy.directory;
                to_awake_entity(core, Route { target, ..route }, &proxy.key)
            }
            None => route,
        }
    });

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let proxy = slot
            .value
            .borrow_mut::<Proxy>()
            .map(|proxy| (proxy.directory, proxy.key.clone()));
        let (target, key) = proxy.expect("the entry is a proxy");
        if key.is_too_long() {
            return Record::stage(route, self.0, |record| refuse(record, &key));
        }
        core.forward(Route { target, ..route }, Keyed(key, self.0));
    }

    fn reject(self, route: Route, why: &Rejection) {
        self.0.reject(route, why);
    }
}
