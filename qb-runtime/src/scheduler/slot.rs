//! The place of one actor, or of anything else that a core owns.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracing::Span;

use super::ending::Ending;
use super::message::ParcelList;
use super::tasks::{Task, TaskWaker};
use super::{Family, Kind, Milestone, ReturnPath, Role, Supervisor, Variant};
use crate::outcome::{ActorId, MAX_GENERATION};
use crate::raw::{Occupant, Resident};

/// The end of a list of slot indices.
pub const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Phase {
    /// Free, or promised to an actor whose spawn has not arrived: nobody holds the id of a free slot.
    Vacant,
    /// Out of generations.
    Retired,
    /// Not built yet, or `on_start` has not run.
    Starting,
    Running,
    /// An async handler or `on_start` has the actor.
    Busy,
    /// Its children are ending, or its `on_stop` or `Drop` is running.
    Stopping,
    /// Between two values of a supervised actor.
    Down,
}

pub struct Slot {
    /// The whole id while a record may be delivered with no further check; otherwise only its local bits.
    pub key: Cell<u64>,
    pub body: Occupant<Kind>,
    extra: Cell<Option<Rc<Extra>>>,
    pub parent: Cell<u32>,
    pub first_child: Cell<u32>,
    /// The next sibling, or the next free slot.
    pub next: Cell<u32>,
    pub previous: Cell<u32>,
    pub phase: Cell<Phase>,
    /// The current value's `on_start` has succeeded.
    pub started: Cell<bool>,
    /// The engine spawned it, and `join` waits for it.
    pub is_root: Cell<bool>,
}

// Up to seven more bytes go to rounding the actor's own size, and an idle actor may cost 64.
const _: () = assert!(size_of::<Slot>() <= 56);

/// What few slots need, made on first use.
///
/// The order is fixed, so that what each turn of a busy actor reads shares the first cache lines.
#[derive(Default)]
#[repr(C)]
pub struct Extra {
    pub backlog: ParcelList,
    pub is_catching_up: Cell<bool>,
    pub is_congested: Cell<bool>,
    pub backlog_holds_stop: Cell<bool>,
    pub stops_after_task: Cell<bool>,
    pub is_backing_off: Cell<bool>,
    pub task: RefCell<Option<Task>>,
    pub task_waker: OnceCell<TaskWaker>,
    pub postponed: ParcelList,
    pub postponed_in: Cell<Variant>,

    pub name: OnceCell<Arc<str>>,
    pub remote_parent: Cell<Option<RemoteParent>>,
    pub supervisor: RefCell<Option<Rc<dyn Supervisor>>>,
    /// Dropped when the actor has ended, before anybody is told so.
    pub keepsakes: RefCell<Vec<Box<dyn Any>>>,
    /// By ticket.
    pub waiters: RefCell<BTreeMap<u64, (Milestone, ReturnPath)>>,

    /// The request that the task, or this ask, is part of.
    pub request: RefCell<Option<Span>>,

    /// Set while it waits for its children to end.
    pub ending: RefCell<Option<Ending>>,

    // These two belong to the current value.
    pub family: RefCell<Option<Arc<Family>>>,
    /// From a watched actor to the watch.
    pub watches: RefCell<FxHashMap<ActorId, ActorId>>,
}

#[derive(Clone, Copy)]
pub struct RemoteParent {
    pub actor: ActorId,
    /// The child's stand-in on the parent's core.
    pub stand_in: ActorId,
}

pub struct Vacancy;

impl Resident<Kind> for Vacancy {
    const KIND: &'static Kind = &Kind::of::<Self>(Role::Other);
}

impl Slot {
    pub fn vacant(id: ActorId) -> Self {
        Self {
            key: Cell::new(id.bits() & ActorId::LOCAL_BITS),
            body: Occupant::empty::<Vacancy>(),
            extra: Cell::new(None),
            parent: Cell::new(NO_SLOT),
            first_child: Cell::new(NO_SLOT),
            next: Cell::new(NO_SLOT),
            previous: Cell::new(NO_SLOT),
            phase: Cell::new(Phase::Vacant),
            started: Cell::new(false),
            is_root: Cell::new(false),
        }
    }

    #[inline]
    pub fn role(&self) -> Role {
        self.body.kind().role
    }

    #[inline]
    pub fn generation(&self) -> u32 {
        self.key.get() as u32 & MAX_GENERATION
    }

    #[inline]
    pub fn is_occupied(&self) -> bool {
        !matches!(self.phase.get(), Phase::Vacant | Phase::Retired)
    }

    /// Sends every record for this slot down the slow path.
    #[inline]
    pub fn close(&self) {
        self.key.set(self.key.get() & ActorId::LOCAL_BITS);
    }

    #[inline]
    pub fn enter(&self, phase: Phase) {
        self.close();
        self.phase.set(phase);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn extra(&self) -> Option<Rc<Extra>> {
        let extra = self.extra.take();
        std::mem::forget(self.extra.replace(extra.clone()));
        extra
    }

    #[inline]
    pub fn ensure_extra(&self) -> Rc<Extra> {
        self.extra().unwrap_or_else(|| self.add_extra())
    }

    #[cold]
    fn add_extra(&self) -> Rc<Extra> {
        let extra = Rc::<Extra>::default();
        self.extra.set(Some(extra.clone()));
        extra
    }

    #[inline]
    pub fn take_extra(&self) -> Option<Rc<Extra>> {
        self.extra.take()
    }

    /// What logs call it.
    pub fn name(&self) -> Arc<str> {
        let own = self.extra().and_then(|extra| extra.name.get().cloned());
        own.unwrap_or_else(|| self.body.kind().name().into())
    }

    pub fn supervisor(&self) -> Option<Rc<dyn Supervisor>> {
        self.extra()?.supervisor.borrow().clone()
    }
}
