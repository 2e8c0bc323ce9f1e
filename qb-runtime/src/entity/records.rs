//! The way of an event to an entity: to the key's directory, and from there to the actor or its backlog.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::directory::Directory;
use super::key::{Key, MAX_KEY_BYTES};
use super::ordered::send_in_order;
use super::router::{Outgoing, Router};
use super::set::EntitySet;
use super::table::RowId;
use super::wake::Location;
use crate::actor::{Event, EventRecord, Handlers, Handles, Order, request_record};
use crate::outcome::{ActorId, AskError, AskErrorKind, BoxError, DeadLetterReason, catch};
use crate::raw::{HasVTable, NextRoute, Payload};
use crate::scheduler::{
    Core, CoreProtocol, CoreSlot, Current, Info, Promise, Record, Rejection, ReplyTo, Role, Route,
    VTable, current_span, send_from, send_plainly, send_record,
};

/// `route.target` is the directory of the key's home core.
#[inline]
pub fn send_to_key<M: EventRecord>(core: Option<&Core>, route: Route, key: &Key, message: M) {
    if key.is_too_long() {
        return refuse(Record::new(route, message, &mut MaybeUninit::uninit()), key);
    }
    send_from(core, route, Keyed(key.clone(), message));
}

/// `send_to_key` without the fast paths, for an event that has been to another host or to the store.
pub fn send_to_key_plainly<M: EventRecord>(route: Route, key: &Key, message: M) {
    fn send(record: Record<'_>) {
        Current::with(|core| send_record(core, record));
    }
    if key.is_too_long() {
        return refuse(Record::new(route, message, &mut MaybeUninit::uninit()), key);
    }
    send(Record::new(
        route,
        Keyed(key.clone(), message),
        &mut MaybeUninit::uninit(),
    ));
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

pub struct Keyed<M>(pub Key, pub M);

impl<M: EventRecord> Payload<CoreProtocol> for Keyed<M> {
    const INFO: &'static Info = M::INFO;
    const NEXT_ROUTE: Option<NextRoute<CoreProtocol, Self>> =
        Some(|this, route, core| to_awake_entity(core, route, &this.0));
    const HINT: Option<fn(&Self) -> u32> = Some(|this| this.0.secret_hash());

    #[inline]
    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        let directory = Directory::in_slot(slot).expect("a key's events go to a directory");
        // An event without a wire name is refused even if its entity is here, or it would fail only now and then.
        if const { may_be_in_cluster::<M>() }
            && let Some(router) = directory.set.router.get()
            && (const { M::Event::WIRE.is_none() } || !router.accepts(&self.0))
        {
            return self.forward(route, &directory.set, &**router);
        }
        let place = directory.locate(core, &self.0);
        if let Some((target, slot)) = open_slot(core, &place) {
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

/// The entity's actor, if it can be called at once.
#[cfg_attr(not(debug_assertions), inline(always))]
fn open_slot<'a>(core: &'a Core, place: &Location) -> Option<(ActorId, &'a CoreSlot)> {
    let &Location::Awake(_, actor) = place else {
        return None;
    };
    let slot = core.slots().get(actor)?;
    (slot.is_open_for_manager(actor) && current_span().is_none()).then_some((actor, slot))
}

impl<M: EventRecord> Keyed<M> {
    #[inline(never)]
    fn forward(self, route: Route, set: &EntitySet, router: &dyn Router) {
        let (event, reply, order) = self.1.into_parts();
        router.forward(
            set.home_of(&self.0),
            Box::new(Forwarded::<M::Actor, M::Event> {
                route,
                key: self.0,
                event,
                reply,
                order,
                actor: PhantomData,
            }),
        );
    }

    #[inline(never)]
    fn deliver_slowly(self, route: Route, core: &Core, directory: &Directory, place: Location) {
        let (row, actor) = match place {
            Location::Awake(row, actor) | Location::Waking(row, actor) => (row, actor),
            Location::Moved(target) => {
                return send_plainly(Some(core), Route { target, ..route }, self);
            }
            Location::Nowhere => {
                return core.why_closed().apply(Record::new(
                    route,
                    self.1,
                    &mut MaybeUninit::uninit(),
                ));
            }
        };
        let route = Route {
            target: actor,
            ..route
        };
        if directory.add_waiting(row) {
            if let Some(built_in) = <M::Actor as Handles<M::Event>>::BUILT_IN {
                (built_in.expect)(self.1.event(), actor);
            }
            let waiting = Waiting {
                message: self.1,
                directory: directory.id,
                row,
            };
            core.forward(route, waiting);
        } else {
            Rejection::because(DeadLetterReason::Overloaded).apply(Record::new(
                route,
                self.1,
                &mut MaybeUninit::uninit(),
            ));
        }
        if matches!(place, Location::Waking(..)) {
            directory.start(core, actor);
        }
    }
}

const fn may_be_in_cluster<M: EventRecord>() -> bool {
    cfg!(all(feature = "nats", feature = "postgres")) && M::Actor::PERSISTENCE.is_some()
}

/// An event in the hands of a router. It keeps its type, since it may yet be handled here or be a dead letter.
struct Forwarded<A, E> {
    route: Route,
    key: Key,
    event: E,
    reply: Promise,
    order: Option<Box<Order>>,
    actor: PhantomData<fn() -> A>,
}

impl<A: Handles<E>, E: Event> Outgoing for Forwarded<A, E> {
    fn key(&self) -> &Key {
        &self.key
    }

    fn reply(&self) -> &Promise {
        &self.reply
    }

    fn order(&self) -> Option<&Order> {
        self.order.as_deref()
    }

    fn encode(&self) -> Result<(&'static str, String), BoxError> {
        match E::WIRE {
            Some(wire) => encode(wire.name, &|| (wire.encode)(&self.event)),
            None => Err("it has no wire name, which every event for a cluster needs: write `#[event(wire = \"name\")]` or `#[call(wire)]`".into()),
        }
    }

    fn send_here(self: Box<Self>) {
        let request = request_record::<A, E>(self.event, self.reply.into_reply_to());
        send_in_order(self.route, &self.key, request, self.order);
    }

    fn reject(self: Box<Self>, why: &Rejection) {
        let request = request_record::<A, E>(self.event, self.reply.into_reply_to());
        why.apply(Record::new(self.route, request, &mut MaybeUninit::uninit()));
    }

    fn answer(self: Box<Self>, reply: Result<&[u8], AskError>) {
        let reply_to = self.reply.into_reply_to();
        if let Some(wire) = E::WIRE {
            answer(reply_to, reply, wire.answer);
        }
    }
}

fn encode(
    name: &'static str,
    to_json: &dyn Fn() -> Result<String, BoxError>,
) -> Result<(&'static str, String), BoxError> {
    let json = catch(to_json).unwrap_or_else(|panic| Err(panic.to_string().into()));
    Ok((
        name,
        json.map_err(|why| format!("it has no JSON form: {why}"))?,
    ))
}

fn answer(
    reply_to: ReplyTo,
    reply: Result<&[u8], AskError>,
    send: fn(&[u8], ReplyTo) -> Result<(), BoxError>,
) {
    let why = match reply.map(|json| catch(|| send(json, reply_to.clone()))) {
        Err(error) => return reply_to.fail(error),
        Ok(Ok(Ok(()))) => return,
        Ok(Ok(Err(error))) => error.to_string(),
        Ok(Err(panic)) => panic.to_string(),
    };
    let why = format!("was handled by another host, whose reply cannot be read: {why}");
    reply_to.fail(AskError::explained(AskErrorKind::Uncertain, why));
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
        directory.count_waiting(row, -1);
    }
}

/// Counts a rejected event out. If its key now belongs to another host, returns what takes it there.
fn leave_waiting(
    directory: ActorId,
    row: RowId,
    why: &Rejection,
) -> Option<(Arc<EntitySet>, Arc<dyn Router>, Key)> {
    Current::with(|core| {
        let lost = Directory::at(core?, directory).and_then(|directory| {
            let router = directory.set.router.get()?;
            let key = directory.table.borrow_mut().row(row).key.clone();
            (why.is_moved() || !router.holds(&key))
                .then(|| (directory.set.clone(), router.clone(), key))
        });
        remove_waiting(core, directory, row);
        lost
    })
}

impl<M: EventRecord> Payload<CoreProtocol> for Waiting<M> {
    const INFO: &'static Info = M::INFO;
    const ASKER: Option<fn(&mut Self) -> ReplyTo> = Some(|this| this.message.asker());

    fn deliver(self, route: Route, core: &Core, slot: &CoreSlot) {
        remove_waiting(Some(core), self.directory, self.row);
        self.message.deliver(route, core, slot);
    }

    fn reject(self, route: Route, why: &Rejection) {
        match leave_waiting(self.directory, self.row, why) {
            Some((set, router, key)) if const { may_be_in_cluster::<M>() } => {
                let route = Route {
                    target: self.directory,
                    ..route
                };
                Keyed(key, self.message).forward(route, &set, &*router);
            }
            _ => self.message.reject(route, why),
        }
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

impl<M: EventRecord> Payload<CoreProtocol> for ViaProxy<M> {
    const INFO: &'static Info = M::INFO;
    const NEXT_ROUTE: Option<NextRoute<CoreProtocol, Self>> = Some(|_, route, core| {
        let slot = core.slots().get(route.target.unmarked());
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
            return refuse(Record::new(route, self.0, &mut MaybeUninit::uninit()), &key);
        }
        core.forward(Route { target, ..route }, Keyed(key, self.0));
    }

    fn reject(self, route: Route, why: &Rejection) {
        self.0.reject(route, why);
    }
}
