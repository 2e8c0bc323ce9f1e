use std::fmt;
use std::sync::Arc;

use super::addr::Addr;
use super::ctx::Ctx;
use super::handle::EngineHandle;
use super::traits::Actor;
use super::value::ActorValue;
use crate::outcome::ActorId;
use crate::raw::Pooled;
use crate::scheduler::{Core, CoreSlot, Port, Shared, SpawnOptions, Tier, abandon, spawn_reserved};

/// The address of an actor that does not exist yet, so that two actors can be built knowing each other.
///
/// Events wait until the actor has started. If the slot is dropped instead, they become dead letters.
#[must_use = "a slot does nothing until `spawn` or `supervise` is called"]
pub struct Slot<A> {
    addr: Addr<A>,
    pub(crate) engine: Arc<Shared>,
    /// Taken by the spawn.
    options: Option<SpawnOptions>,
}

/// What [`Slot::name`] takes: text, or a [`Name<A>`](crate::Name). It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot name an actor of type `{A}`",
    note = "give text, or a `Name<{A}>`"
)]
pub trait ActorName<A> {
    #[doc(hidden)]
    #[track_caller]
    fn give_to(self, slot: Slot<A>, seal: Seal) -> Slot<A>;
}

/// Other crates cannot name it.
pub struct Seal;

macro_rules! text_names {
    ($($text:ty),*) => {$(
        impl<A: Actor> ActorName<A> for $text {
            fn give_to(self, mut slot: Slot<A>, _: Seal) -> Slot<A> {
                slot.set_name(Arc::from(&self[..]));
                slot
            }
        }
    )*};
}

text_names!(&str, String, &String, Arc<str>);

impl<A: Actor> Slot<A> {
    #[track_caller]
    fn new(engine: Arc<Shared>, core: usize, parent: Option<ActorId>) -> Self {
        let addr = Addr::new(engine.port(core).reserve_id());
        let slot = Self {
            addr,
            engine,
            options: Some(SpawnOptions {
                parent,
                ..SpawnOptions::default()
            }),
        };
        match A::CAPACITY {
            Some(capacity) => slot.capacity(capacity),
            None => slot,
        }
    }

    /// The address that the actor will have. It works already.
    pub fn addr(&self) -> Addr<A> {
        self.addr
    }

    /// How many events may wait for the actor, in place of its type's `capacity`. More are `Overloaded` dead letters.
    ///
    /// # Panics
    /// If `capacity` is zero.
    #[track_caller]
    pub fn capacity(self, capacity: usize) -> Self {
        assert!(
            capacity > 0,
            "a capacity of 0 would refuse every event: give at least 1"
        );
        Port::of(self.addr.id())
            .inbox
            .capacities
            .set(self.addr.id(), capacity);
        self
    }

    /// What logs, failures and the errors of asks call this one actor. With a [`Name`](crate::Name) in place of text, it can also be
    /// [looked up](EngineHandle::lookup).
    ///
    /// # Panics
    /// If another actor has that `Name`. [`try_name`](Self::try_name) gives an error instead.
    #[track_caller]
    pub fn name(self, name: impl ActorName<A>) -> Self {
        name.give_to(self, Seal)
    }

    /// Makes a shutdown stop this actor, and its children, only when all others have ended and it has handled what they
    /// sent. That suits a store or a log that others flush to in `on_stop`.
    ///
    /// At the shutdown's timeout the others are killed first, and it gets one second more.
    ///
    /// # Panics
    /// If the slot is for a child, which stops with its parent.
    #[track_caller]
    pub fn stop_last(self) -> Self {
        self.in_tier(Tier::Last)
    }

    #[track_caller]
    pub(crate) fn in_tier(mut self, tier: Tier) -> Self {
        assert!(
            self.options().parent.is_none(),
            "a child stops with its parent, so it cannot stop last: reserve it from the engine, or put `stop_last` on its top-level ancestor"
        );
        self.options().tier = tier;
        self
    }

    /// Builds the actor with `factory`, on its core.
    pub fn spawn(self, factory: impl FnOnce() -> A + Send + 'static) -> Addr<A> {
        self.install(move |core, slot| {
            let mut factory = Some(factory);
            let mut construct = || {
                if let Some(factory) = factory.take() {
                    slot.value.put(Pooled::new(ActorValue(factory())));
                }
            };
            core.build(core.slots().id_of(slot), slot, &mut construct);
        })
    }

    fn set_name(&mut self, name: Arc<str>) {
        if let Some(guard) = self.engine.names.set_label(self.addr.id(), name.clone()) {
            self.options().drop_guards.push(Box::new(guard));
        }
        self.options().name = Some(name);
    }

    pub(crate) fn options(&mut self) -> &mut SpawnOptions {
        self.options.as_mut().expect("only the spawn takes it")
    }

    /// `install` runs on the actor's core, and calls `Core::build`.
    pub(crate) fn install(
        mut self,
        install: impl FnOnce(&Core, &CoreSlot) + Send + 'static,
    ) -> Addr<A> {
        spawn_reserved::<ActorValue<A>>(
            &self.engine,
            self.addr.id(),
            self.options.take().unwrap_or_default(),
            install,
        );
        self.addr
    }
}

impl<A> Drop for Slot<A> {
    fn drop(&mut self) {
        if self.options.take().is_some() {
            abandon(self.addr.id());
        }
    }
}

impl<A> fmt::Debug for Slot<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.addr).finish()
    }
}

impl EngineHandle {
    /// Reserves a place for an actor on the next core in turn.
    pub fn reserve<A: Actor>(&self) -> Slot<A> {
        self.reserve_on(self.shared.next_core())
    }

    /// Reserves a place for an actor on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn reserve_on<A: Actor>(&self, core: usize) -> Slot<A> {
        Slot::new(self.shared.clone(), core, None)
    }
}

impl<A> Ctx<A> {
    /// Reserves a place for a child on this core.
    pub fn reserve<B: Actor>(&mut self) -> Slot<B> {
        self.reserve_on(self.core())
    }

    /// Reserves a place for a child on the core with that index.
    ///
    /// # Panics
    /// If the engine has no such core.
    #[track_caller]
    pub fn reserve_on<B: Actor>(&mut self, core: usize) -> Slot<B> {
        Slot::new(self.engine().shared, core, Some(self.id()))
    }
}
