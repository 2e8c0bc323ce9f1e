//! One place in a core's table. It holds an *entry*: an actor, or anything else that the core owns.

use std::cell::{Cell, OnceCell};
use std::mem;
use std::rc::Rc;

use super::backlog::Backlog;
use super::links::Links;
use super::task::TaskCell;
use super::vtable::{Role, VTable};
use crate::outcome::{ActorId, MAX_GENERATION};
use crate::raw::{AnyCell, HasVTable};
use crate::scheduler::lifecycle::state::{State, Transition};
use crate::scheduler::lifecycle::tier::Tier;

/// The end of a list of slot indices.
pub const NO_SLOT: u32 = u32::MAX;

pub struct CoreSlot {
    /// The whole id while the slot is *open*, so that one comparison admits a record. Otherwise only its local bits.
    pub(super) key: Cell<u64>,
    pub value: AnyCell<VTable>,
    extension: Cell<Option<Rc<Extension>>>,
    pub(super) owner: Cell<u32>,
    pub(super) first_child: Cell<u32>,
    /// The next sibling, or the next free slot.
    pub(super) next: Cell<u32>,
    pub(super) previous: Cell<u32>,
    supervisor: Cell<Option<SupervisorKey>>,
    state: Cell<State>,
    is_root: Cell<bool>,
    is_managed: Cell<bool>,
    tier: Cell<Tier>,
}

// An idle actor may cost 64 bytes beside its fields, and up to seven go to rounding its own size.
const _: () = assert!(size_of::<CoreSlot>() <= 56);

/// What few slots need. It is made on first use, and given back when the actor is idle again.
///
/// The order is fixed, so that what each turn of a busy actor reads shares the first cache lines.
#[derive(Default)]
#[repr(C)]
pub struct Extension {
    pub task: TaskCell,
    pub backlog: Backlog,
    links: OnceCell<Box<Links>>,
}

impl Extension {
    /// Whether it holds nothing, so that another slot could have it.
    #[inline]
    pub(super) fn is_blank(&self) -> bool {
        self.links.get().is_none() && self.backlog.is_blank() && self.task.is_blank()
    }

    /// Whether any record, or an ask for its start or end, may be waiting for the actor.
    pub fn is_waited_for(&self) -> bool {
        self.backlog.len() + self.backlog.postponed_len() > 0
            || self.existing_links().is_some_and(Links::has_waiters)
    }

    pub fn links(&self) -> &Links {
        self.links.get_or_init(Box::default)
    }

    #[inline]
    pub fn existing_links(&self) -> Option<&Links> {
        self.links.get().map(Box::as_ref)
    }
}

/// Stands for the value of a slot that has none.
pub struct NoValue;

impl HasVTable<VTable> for NoValue {
    const VTABLE: &'static VTable = &VTable::of::<Self>(Role::Other);
}

impl CoreSlot {
    #[inline]
    pub(super) fn vacant(index: usize, generation: u32) -> Self {
        Self {
            key: Cell::new(ActorId::local_bits(index, generation)),
            value: AnyCell::empty::<NoValue>(),
            extension: Cell::new(None),
            owner: Cell::new(NO_SLOT),
            first_child: Cell::new(NO_SLOT),
            next: Cell::new(NO_SLOT),
            previous: Cell::new(NO_SLOT),
            supervisor: Cell::new(None),
            state: Cell::new(State::Vacant),
            is_root: Cell::new(false),
            is_managed: Cell::new(false),
            tier: Cell::new(Tier::Normal),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn vtable(&self) -> &'static VTable {
        self.value.vtable()
    }

    #[inline]
    pub fn role(&self) -> Role {
        self.vtable().role
    }

    #[inline]
    pub fn generation(&self) -> u32 {
        self.key.get() as u32 & MAX_GENERATION
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn state(&self) -> State {
        self.state.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn apply(&self, transition: Transition) {
        self.state.set(self.state().after(transition));
    }

    /// Whether a record for `id` may be delivered with no further check.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_open_for(&self, id: ActorId) -> bool {
        self.key.get() == id.bits()
    }

    /// The same for an `id` that is marked as counted against a capacity.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn is_open_for_counted(&self, id: ActorId) -> bool {
        self.key.get() ^ id.bits() == ActorId::COUNTED_BIT
    }

    /// Whether its manager may deliver a record for `id`. All others take the slow path, which tells the manager of them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_open_for_manager(&self, id: ActorId) -> bool {
        self.key.get() == Self::managed_key(id)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn managed_key(id: ActorId) -> u64 {
        id.bits() & ActorId::LOCAL_BITS | ActorId::COUNTED_BIT
    }

    /// Sends every record for this slot down the slow path.
    #[inline]
    pub(in crate::scheduler) fn close(&self) {
        self.key.set(self.key.get() & ActorId::LOCAL_BITS);
    }

    /// Whether a record may be delivered now without overtaking an earlier one.
    #[inline]
    pub fn is_free_to_call(&self) -> bool {
        self.state() == State::Running
            && self.extension().is_none_or(|extension| {
                extension.backlog.is_empty() && !extension.backlog.is_paused()
            })
    }

    #[inline]
    pub fn has_children(&self) -> bool {
        self.first_child.get() != NO_SLOT
    }

    #[inline]
    pub fn is_owned_by(&self, owner: ActorId) -> bool {
        self.owner.get() as usize == owner.slot()
    }

    /// Whether it is running, and has no extension, supervisor, manager or child.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn is_plain(&self) -> bool {
        self.state() == State::Running
            && !self.has_children()
            && self.supervisor.get().is_none()
            && !self.is_managed()
            && self.extension().is_none()
    }

    /// Whether its owner is a `Manager`.
    #[inline]
    pub fn is_managed(&self) -> bool {
        self.is_managed.get()
    }

    pub(in crate::scheduler) fn set_managed(&self, is_managed: bool) {
        self.is_managed.set(is_managed);
    }

    /// Whether the engine spawned it, so that `join` waits for it.
    #[inline]
    pub(in crate::scheduler) fn is_root(&self) -> bool {
        self.is_root.get()
    }

    #[inline]
    pub(in crate::scheduler) fn set_root(&self, is_root: bool) {
        self.is_root.set(is_root);
    }

    #[inline]
    pub(in crate::scheduler) fn tier(&self) -> Tier {
        self.tier.get()
    }

    #[inline]
    pub(in crate::scheduler) fn set_tier(&self, tier: Tier) {
        self.tier.set(tier);
    }

    #[inline]
    pub(in crate::scheduler) fn supervisor_key(&self) -> Option<SupervisorKey> {
        self.supervisor.get()
    }

    pub(in crate::scheduler) fn set_supervisor_key(&self, key: Option<SupervisorKey>) {
        self.supervisor.set(key);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn extension(&self) -> Option<Rc<Extension>> {
        let extension = self.extension.take();
        mem::forget(self.extension.replace(extension.clone()));
        extension
    }

    /// The extension, made if there is none. For links, which keep it for good; see `SlotTable::extend` for the rest.
    #[inline]
    pub fn extend(&self) -> Rc<Extension> {
        self.extension().unwrap_or_else(|| self.add_extension())
    }

    #[cold]
    fn add_extension(&self) -> Rc<Extension> {
        self.set_extension(Rc::default())
    }

    #[inline]
    pub(in crate::scheduler) fn set_extension(&self, extension: Rc<Extension>) -> Rc<Extension> {
        self.extension.set(Some(extension.clone()));
        extension
    }

    #[inline]
    pub(in crate::scheduler) fn take_extension(&self) -> Option<Rc<Extension>> {
        self.extension.take()
    }

    /// Looks at the links without making them.
    #[inline]
    pub fn read_links<T>(&self, read: impl FnOnce(&Links) -> Option<T>) -> Option<T> {
        read(self.extension()?.existing_links()?)
    }
}

/// A place in a core's `Supervisors`.
pub type SupervisorKey = std::num::NonZeroU32;
