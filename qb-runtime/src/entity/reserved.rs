//! Entities that have a handle, and have yet to start.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use super::builder::{Attached, EntitiesError, Options};
use super::directory::{Directory, Settings};
use super::handle::{Entities, Entity};
use super::key::Key;
use super::registry::Registry;
use super::set::{EntitySet, Factory};
use crate::actor::{Actor, ActorValue};
use crate::outcome::ActorId;
use crate::raw::Pooled;
use crate::scheduler::{Core, CoreSlot, abandon, spawn_manager};

/// Keys come from clients, and a durable entity that is awake takes some 1.5 kB.
const DEFAULT_MAX_AWAKE: usize = 100_000;

/// Entities that have yet to start, from [`EntitiesBuilder::reserve`](super::EntitiesBuilder::reserve). If it is dropped, their events are dead letters.
#[must_use = "their events wait until `start` is called"]
pub struct ReservedEntities<A> {
    reservation: Reservation,
    actor: PhantomData<fn(A) -> A>,
}

/// The part that does not depend on the actor's type.
pub(super) struct Reservation {
    options: Options,
    set: Arc<EntitySet>,
    attached: Option<Attached>,
    has_started: bool,
}

impl<A: Actor> ReservedEntities<A> {
    pub(super) fn new(reservation: Reservation) -> Self {
        Self {
            reservation,
            actor: PhantomData,
        }
    }

    /// Their handle. It works already.
    pub fn entities(&self) -> Entities<A> {
        Entities::new(self.reservation.set.clone())
    }

    /// See [`EntitiesBuilder::start`](super::EntitiesBuilder::start).
    ///
    /// # Errors
    /// If the engine is shutting down.
    pub fn start(
        mut self,
        factory: impl Fn(Entity<A>) -> A + Send + Sync + 'static,
    ) -> Result<Entities<A>, EntitiesError> {
        let all = self.entities();
        let make = Arc::new(move |key: Key| factory(all.get(key)));
        let for_lending = make.clone();
        self.reservation.start(
            Core::insert_managed::<ActorValue<A>>,
            Box::new(move |key, slot| slot.value.put(Pooled::new(ActorValue(make(key))))),
            Box::new(move |key, lend| lend(&mut for_lending(key))),
        )?;
        Ok(self.entities())
    }
}

/// Makes a key's actor in its slot.
type Put = dyn Fn(Key, &CoreSlot) + Send + Sync;

impl Reservation {
    pub(super) fn new(options: Options, set: Arc<EntitySet>, attached: Option<Attached>) -> Self {
        Self {
            options,
            set,
            attached,
            has_started: false,
        }
    }

    fn start(
        &mut self,
        insert: fn(&Core, ActorId) -> ActorId,
        put: Box<Put>,
        detached: Box<Factory>,
    ) -> Result<(), EntitiesError> {
        let options = &self.options;
        options.check().map_err(|why| options.error(why.into()))?;
        let is_stored_here = self
            .attached
            .as_ref()
            .is_some_and(|attached| attached.make_storage.is_some());
        let detached = is_stored_here.then(|| {
            let detached = Arc::<Factory>::from(detached);
            self.set.factory.get_or_init(|| Arc::downgrade(&detached));
            detached
        });
        let construct = Arc::new(move |key: Key, slot: &CoreSlot| {
            let _lives_with_the_directories = &detached;
            put(key, slot);
        });
        let (cores, max_awake) = (
            self.set.directories.len(),
            options.max_awake.unwrap_or(DEFAULT_MAX_AWAKE),
        );
        for (core, &id) in self.set.directories.iter().enumerate() {
            let max_awake = (max_awake / cores + usize::from(core < max_awake % cores)).max(1);
            let settings = Settings {
                idle: options.idle,
                max_awake,
                exact_order_from: max_awake / 2,
                warns_at_limit: Cell::new(options.max_awake.is_none() && options.backing.is_none()),
                watchdog: options.watchdog,
                capacity: options
                    .capacity
                    .and_then(|capacity| capacity.try_into().ok())
                    .unwrap_or(u32::MAX),
                insert,
                construct: construct.clone(),
            };
            let (set, make_storage) = (
                self.set.clone(),
                self.attached
                    .as_ref()
                    .and_then(|attached| attached.make_storage.clone()),
            );
            spawn_manager(&options.engine, id, move || {
                Rc::new(Directory::new(
                    id,
                    set,
                    settings,
                    make_storage.map(|make| make(id)),
                ))
            });
        }
        self.has_started = true;
        if let Some(attached) = self.attached.take() {
            (attached.begin)();
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !self.has_started {
            Registry::of(&self.options.engine).remove(&self.set);
            self.set.directories.iter().copied().for_each(abandon);
        }
    }
}

impl<A> fmt::Debug for ReservedEntities<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ReservedEntities")
            .field(&self.reservation.set.name)
            .finish()
    }
}
