//! One core's share of an `Entities`. `wake.rs` starts and ends its actors, and `sleep.rs` says when they sleep.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::awake_keys::AwakeKeys;
use super::key::Key;
use super::set::EntitySet;
use super::table::{RowId, Table};
use crate::actor::Order;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::{Core, CoreSlot, Load, Pause, Rejection, Signal, TurnKind, manager_in};
use crate::sys::Time;

/// From this many events that wait for entities, outside producers are held back: those of the keys that have many, and
/// all if that is so for `CONGESTED_KEYS`.
const CONGESTED_LEN: usize = 4096;
const CONGESTED_KEYS: usize = 256;
/// With this many entities their rows and slots fill a core's own caches, and it pays to fetch them ahead.
const LARGE_TABLE: usize = 8192;

/// Puts the value for a key in its slot.
type Construct = Arc<dyn Fn(Key, &CoreSlot) + Send + Sync>;

pub struct Settings {
    pub idle: Duration,
    /// This core's share.
    pub max_awake: usize,
    /// With this many awake, the order of use is kept exactly.
    pub exact_order_from: usize,
    /// Whether to warn that entities lose what they hold in memory to a limit which the program did not choose.
    pub warns_at_limit: Cell<bool>,
    pub watchdog: Option<Duration>,
    pub capacity: u32,
    pub insert: fn(&Core, ActorId) -> ActorId,
    pub construct: Construct,
}

/// Where durability plugs into the lives of one directory's entities.
pub trait Storage: Any {
    /// Fetches the state, and then calls `Directory::build` or fails the actor.
    fn load(&self, core: &Core, id: ActorId, key: Key);

    /// Decides of an event from another durable entity, which the actor is free to take.
    fn admit(&self, core: &Core, id: ActorId, order: &Order, is_asked: bool) -> Admission;
    /// See `Manager` for these four.
    fn signal(&self, core: &Core, signal: Signal<'_>);
    fn transaction(
        &self,
        core: &Core,
        id: ActorId,
        kind: TurnKind,
        code: &mut dyn FnMut() -> Poll<()>,
    ) -> Poll<()>;
    fn ending(&self, core: &Core, id: ActorId, exit: &Exit);
    fn delays_ending(&self, id: ActorId) -> bool;

    /// `pause` is how long to leave the key alone, because its start has failed.
    fn ended(
        &self,
        core: &Core,
        id: ActorId,
        key: &Key,
        successor: Option<ActorId>,
        pause: Duration,
    );
}

#[cfg_attr(not(feature = "store"), expect(dead_code))]
pub enum Admission {
    Now,
    /// It is held under this number.
    Later(u64),
    Never(Rejection),
}

pub struct FailedStarts {
    pub count: u32,
    pub next_try: Time,
}

pub struct Directory {
    pub id: ActorId,
    pub set: Arc<EntitySet>,
    pub(super) settings: Settings,
    pub(super) storage: Option<Box<dyn Storage>>,
    pub(super) table: RefCell<Table>,
    awake_keys: OnceCell<Arc<AwakeKeys>>,
    pub(super) failed_starts: RefCell<HashMap<Key, FailedStarts>>,
    /// The actor whose `on_start` is running.
    pub(super) starting: Cell<Option<ActorId>>,
    /// Counts the sweeps for idle entities.
    pub(super) tick: Cell<u16>,
    pub(super) is_sweep_armed: Cell<bool>,
    pub(super) is_eviction_armed: Cell<bool>,
    /// Entities whose workflows have begun a long sleep, oldest first, each with the tick of its last use.
    pub(super) parked: RefCell<VecDeque<(ActorId, Option<u16>)>>,
    is_large: Cell<bool>,
    waiting: RefCell<Load>,
}

impl Directory {
    pub(super) fn new(
        id: ActorId,
        set: Arc<EntitySet>,
        settings: Settings,
        storage: Option<Box<dyn Storage>>,
    ) -> Self {
        Self {
            id,
            set,
            settings,
            storage,
            table: RefCell::default(),
            awake_keys: OnceCell::new(),
            failed_starts: RefCell::default(),
            starting: Cell::new(None),
            tick: Cell::new(0),
            is_sweep_armed: Cell::new(false),
            is_eviction_armed: Cell::new(false),
            parked: RefCell::default(),
            is_large: Cell::new(false),
            waiting: RefCell::new(Load::new(
                id,
                Pause::LongBacklog,
                CONGESTED_LEN,
                CONGESTED_KEYS,
            )),
        }
    }

    #[inline]
    pub(super) fn in_slot(slot: &CoreSlot) -> Option<Rc<Self>> {
        (manager_in(slot)? as Rc<dyn Any>).downcast().ok()
    }

    /// `None` once the core has closed.
    pub fn at(core: &Core, id: ActorId) -> Option<Rc<Self>> {
        Self::in_slot(core.slots().get(id)?)
    }

    /// The directory of an actor, if that is an entity.
    pub fn of(core: &Core, actor: ActorId) -> Option<Rc<Self>> {
        (core.manager_of(core.slots().get(actor)?)? as Rc<dyn Any>)
            .downcast()
            .ok()
    }

    /// Runs `work` after `delay`.
    pub fn after(
        &self,
        core: &Core,
        delay: Duration,
        work: impl FnOnce(&Core, &Self) + 'static,
    ) -> ActorId {
        let id = self.id;
        let call = move |core: &Core| {
            if let Some(directory) = Self::at(core, id) {
                work(core, &directory);
            }
        };
        core.call_after(delay, call).0
    }

    pub(super) fn awake_keys(&self, core: &Core) -> &AwakeKeys {
        self.awake_keys
            .get_or_init(|| AwakeKeys::on_core_of(core.shared(), self.id))
    }

    pub(super) fn count_awake(&self, core: &Core, count: usize) {
        self.set.set_awake(core.index(), count);
        let is_large = count >= LARGE_TABLE;
        if self.is_large.replace(is_large) != is_large {
            core.want_hints(is_large);
        }
    }

    pub fn key_of(&self, actor: ActorId) -> Option<Key> {
        let mut table = self.table.borrow_mut();
        let row = table.find_actor(actor)?;
        Some(table.row(row).key.clone())
    }

    /// Counts an event that has to wait. Returns `false` if its entity is at its capacity.
    pub(super) fn add_waiting(&self, row: RowId) -> bool {
        let has_room = self.table.borrow_mut().row(row).waiting < self.settings.capacity;
        if has_room {
            self.count_waiting(row, 1);
        }
        has_room
    }

    pub(super) fn count_waiting(&self, row: RowId, change: i32) {
        let mut table = self.table.borrow_mut();
        let row = table.row(row);
        let before = row.waiting as usize;
        row.waiting = row.waiting.strict_add_signed(change);
        self.waiting
            .borrow_mut()
            .update(before, row.waiting as usize, || row.key.secret_hash());
    }
}

#[cfg(feature = "store")]
impl Directory {
    pub fn storage<S: Any>(&self) -> Option<&S> {
        (self.storage.as_deref()? as &dyn Any).downcast_ref()
    }

    /// It does not count as a use.
    pub fn find(&self, key: &Key) -> Option<ActorId> {
        let mut table = self.table.borrow_mut();
        let row = table.find(key)?;
        Some(table.row(row).actor())
    }
}

#[cfg(all(feature = "nats", feature = "postgres"))]
impl Directory {
    /// What `choose` makes of the entities that are awake, or ending.
    pub fn select<T>(&self, mut choose: impl FnMut(&Key, ActorId) -> Option<T>) -> Vec<T> {
        let table = self.table.borrow();
        table
            .entities()
            .filter_map(|(key, actor)| choose(key, actor))
            .collect()
    }
}
