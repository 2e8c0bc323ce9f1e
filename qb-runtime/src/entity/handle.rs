//! The handles that reach entities.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

use super::directory::Directory;
use super::key::Key;
use super::ordered::Ordered;
use super::records::{Proxy, ViaProxy, send_to_key};
use super::registry::Registry;
use super::set::EntitySet;
use crate::actor::{
    Actor, ActorValue, Event, Handles, Recipient, Request, SendError, Senders, Target, admit,
    admit_async, admit_blocking, divert, request_record, send_if, tell_record,
};
use crate::ask::{Ask, call};
use crate::outcome::ActorId;
use crate::raw::HasVTable;
use crate::scheduler::{
    Current, Port, ReplyTo, Route, Shared, Sink, VTable, run_on_live_core_of, send_from,
};

/// All entities of one name, as [`EngineHandle::entities`](crate::EngineHandle::entities) started them.
///
/// Its clones are the same entities, and any thread may hold one.
pub struct Entities<A> {
    set: Arc<EntitySet>,
    actor: PhantomData<fn(A) -> A>,
}

impl<A> Entities<A> {
    pub(crate) fn new(set: Arc<EntitySet>) -> Self {
        Self {
            set,
            actor: PhantomData,
        }
    }

    /// The entity with this key. It always exists, and this does not wake it.
    #[inline]
    pub fn get(&self, key: impl Into<Key>) -> Entity<A> {
        let key = key.into();
        let directory = self.set.directories[self.set.home_of(&key)];
        Entity {
            set: self.set.clone(),
            address: Address {
                directory,
                key,
                actor: PhantomData,
            },
        }
    }

    #[cfg(feature = "store")]
    pub(crate) fn set(&self) -> &Arc<EntitySet> {
        &self.set
    }

    /// How many of them are awake now.
    pub fn awake(&self) -> usize {
        self.set.awake()
    }
}

/// An actor that is known by a key. The first event wakes it, and it sleeps when it is idle.
///
/// # Example
#[doc = with_counter!()]
/// let counters = engine.entities("counters").start(|_me| Counter(0))?;
/// let seven = counters.get(7);
/// seven.send(Add(2));
/// assert_eq!(seven.ask(Get).wait()?, 2);
/// assert_eq!(counters.get("eight").ask(Get).wait()?, 0);
#[doc = end_example!()]
pub struct Entity<A> {
    set: Arc<EntitySet>,
    address: Address<A>,
}

/// All that a send needs. An ask keeps a clone, which touches no shared count.
struct Address<A> {
    directory: ActorId,
    key: Key,
    actor: PhantomData<fn(A) -> A>,
}

impl<A> Address<A> {
    fn sink(&self) -> Sink {
        self.key.sink(self.directory)
    }
}

impl<A> Entity<A> {
    /// Its key.
    pub fn key(&self) -> &Key {
        &self.address.key
    }

    /// The entities that it is one of.
    pub fn entities(&self) -> Entities<A> {
        Entities::new(self.set.clone())
    }

    /// Takes no `self`, because a method would shadow a user's `#[call]` of the same name.
    #[cfg(feature = "store")]
    pub(crate) fn set_of(this: &Self) -> &Arc<EntitySet> {
        &this.set
    }
}

impl<A: Actor> Entity<A> {
    /// See [`Addr::send`](crate::Addr::send).
    #[inline]
    pub fn send<E: Event>(&self, event: E)
    where
        A: Handles<E>,
    {
        Target::tell(&self.address, self.address.directory, event);
    }

    /// See [`Addr::ask`](crate::Addr::ask).
    #[inline]
    pub fn ask<E: Request>(&self, request: E) -> impl Ask<Reply = E::Reply> + use<A, E>
    where
        A: Handles<E>,
    {
        call(self.address.clone(), request)
    }

    /// Sends the event unless the key or its core has too much waiting. The entity's own capacity is checked on arrival.
    ///
    /// # Errors
    /// As [`Addr::try_send`](crate::Addr::try_send).
    pub fn try_send<E: Event>(&self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        send_if(admit(self.address.sink(), false), self, event)
    }

    /// Sends the event, blocking this thread while the key or its core has too much waiting.
    ///
    /// # Errors
    /// As [`Addr::send_blocking`](crate::Addr::send_blocking).
    pub fn send_blocking<E: Event>(&self, event: E) -> Result<(), SendError<E>>
    where
        A: Handles<E>,
    {
        send_if(admit_blocking(self.address.sink()), self, event)
    }

    /// Sends the event, suspending this task while the key or its core has too much waiting.
    ///
    /// # Errors
    /// As [`Addr::send_async`](crate::Addr::send_async). An entity that would wait for others of its own name and core
    /// gets `WouldDeadlock`, since what waits there may be waiting for it.
    pub fn send_async<E: Event>(
        &self,
        event: E,
    ) -> impl Future<Output = Result<(), SendError<E>>> + Send + use<A, E>
    where
        A: Handles<E>,
    {
        let address = self.address.clone();
        async move {
            let directory = address.directory;
            let is_there = |actor| directory_of(actor).is_some_and(|own| own.id == directory);
            send_if(admit_async(address.sink(), is_there).await, &address, event)
        }
    }

    /// This entity, typed by one event that it handles.
    ///
    /// Each key that is given a recipient takes a slot on its core until the engine ends, so it suits a fixed few.
    /// `send_to` and `Bridge::export` take the entity itself, which needs no slot.
    ///
    /// # Example
    #[doc = with_counter!()]
    /// let counters = engine.entities("counters").start(|_me| Counter(0))?;
    /// let adder: Recipient<Add> = counters.get("total").recipient();
    /// adder.send(Add(3));
    /// assert_eq!(counters.get("total").ask(Get).wait()?, 3);
    #[doc = end_example!()]
    pub fn recipient<E: Event>(&self) -> Recipient<E>
    where
        A: Handles<E>,
    {
        let senders = &const {
            Senders {
                tell: |target, event| {
                    let sender = current_actor();
                    send_via_proxy::<A, E>(Route { target, sender }, event, ReplyTo::Nowhere);
                },
                request: send_via_proxy::<A, E>,
                vtable: ActorValue::<A>::VTABLE,
            }
        };
        Recipient::new(
            proxy_for(&self.set, self.address.directory, self.key()),
            senders,
        )
    }
}

fn send_via_proxy<A: Handles<E>, E: Event>(route: Route, event: E, reply: ReplyTo) {
    if let Some((event, reply)) = divert::<A, E>(route, None, event, reply) {
        let request = request_record::<A, E>(event, reply);
        Current::with(|core| {
            if const { A::DURABLE.is_some() } {
                send_from(core, route, ViaProxy(Ordered(request, None)));
            } else {
                send_from(core, route, ViaProxy(request));
            }
        });
    }
}

fn proxy_for(set: &EntitySet, directory: ActorId, key: &Key) -> ActorId {
    // Once the engine is gone, any id of its own gives dead letters.
    let Some((engine, _)) = Shared::of(directory) else {
        return directory;
    };
    *set.proxies.lock().entry(key.clone()).or_insert_with(|| {
        let (id, key) = (Port::of(directory).reserve_id(), key.clone());
        engine.names.set_lasting_label(id, key.within(&set.name));
        Registry::of(&engine).add_proxy(id, directory, key.clone());
        Port::of(id)
            .inbox
            .update_pressure(|pressure| pressure.add_alias(id, key.sink(directory)));
        run_on_live_core_of(id, move |core| {
            if let Some(slot) = core.occupy_reserved(id) {
                core.put_reserved(id, slot, Proxy { directory, key });
                core.read_backlog(id, usize::MAX);
            }
        });
        id
    })
}

#[inline]
fn current_actor() -> Option<ActorId> {
    Current::with(|core| core?.turn().actor())
}

fn directory_of(actor: ActorId) -> Option<std::rc::Rc<Directory>> {
    Current::with(|core| Directory::of(core?, actor))
}

impl<A: Actor + Handles<E>, E: Event> Target<E> for Address<A> {
    #[inline]
    fn id(this: &Self) -> ActorId {
        this.directory
    }

    fn vtable(_: &Self) -> &'static VTable {
        ActorValue::<A>::VTABLE
    }

    #[inline]
    fn tell(this: &Self, target: ActorId, event: E) {
        if const { A::DURABLE.is_some() } {
            let sender = current_actor();
            return Self::request(this, Route { target, sender }, event, ReplyTo::Nowhere);
        }
        Current::with(|core| {
            let sender = core.and_then(|core| core.turn().actor());
            send_to_key(
                core,
                Route { target, sender },
                &this.key,
                tell_record::<A, E>(event),
            );
        });
    }

    #[inline]
    fn request(this: &Self, route: Route, event: E, reply: ReplyTo) {
        if let Some((event, reply)) = divert::<A, E>(route, Some(this.key.as_bytes()), event, reply)
        {
            let request = request_record::<A, E>(event, reply);
            Current::with(|core| {
                if const { A::DURABLE.is_some() } {
                    send_to_key(core, route, &this.key, Ordered(request, None));
                } else {
                    send_to_key(core, route, &this.key, request);
                }
            });
        }
    }

    fn durable(this: &Self) -> Option<(&str, bool, crate::actor::DurableHandler<E>)> {
        Some((this.key.as_str(), A::WRITES, A::DURABLE?))
    }

    fn is(this: &Self, actor: ActorId) -> bool {
        directory_of(actor).is_some_and(|own| {
            own.set.directories.contains(&this.directory)
                && own.key_of(actor).as_ref() == Some(&this.key)
        })
    }

    fn name(this: &Self, entities: Option<Arc<str>>) -> Option<Arc<str>> {
        Some(this.key.within(&entities?))
    }
}

impl<A: Actor + Handles<E>, E: Event> Target<E> for Entity<A> {
    fn id(this: &Self) -> ActorId {
        this.address.directory
    }

    fn vtable(_: &Self) -> &'static VTable {
        ActorValue::<A>::VTABLE
    }

    fn tell(this: &Self, id: ActorId, event: E) {
        Target::tell(&this.address, id, event);
    }

    fn request(this: &Self, route: Route, event: E, reply: ReplyTo) {
        Target::request(&this.address, route, event, reply);
    }

    fn name(this: &Self, entities: Option<Arc<str>>) -> Option<Arc<str>> {
        <Address<A> as Target<E>>::name(&this.address, entities)
    }
}

impl<A: Actor + Handles<E>, E: Event> From<Entity<A>> for Recipient<E> {
    fn from(entity: Entity<A>) -> Self {
        entity.recipient()
    }
}

impl<A> Clone for Entities<A> {
    fn clone(&self) -> Self {
        Self::new(self.set.clone())
    }
}

impl<A> Clone for Entity<A> {
    fn clone(&self) -> Self {
        Self {
            set: self.set.clone(),
            address: self.address.clone(),
        }
    }
}

impl<A> Clone for Address<A> {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            key: self.key.clone(),
            ..*self
        }
    }
}

impl<A> PartialEq for Entity<A> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.set, &other.set) && self.key() == other.key()
    }
}

impl<A> Eq for Entity<A> {}

impl<A> Hash for Entity<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl<A> fmt::Debug for Entities<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entities({}, {} awake)", self.set.name, self.awake())
    }
}

impl<A> fmt::Debug for Entity<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entity({})", self.key().within(&self.set.name))
    }
}
