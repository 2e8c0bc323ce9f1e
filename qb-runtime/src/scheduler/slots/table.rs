//! A core's slots: finding, filling and freeing them, and the tree of which entry owns which.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::links::Links;
use super::slot::{CoreSlot, Extension, NO_SLOT, NoValue};
use super::vtable::{Role, VTable};
use crate::outcome::{ActorId, MAX_GENERATION};
use crate::raw::{CHUNK_LEN, HasVTable, Table, prefetch_value};
use crate::scheduler::lifecycle::state::{State, Transition};
use crate::scheduler::transport::port::Port;

/// How many extensions a core keeps for the next actors that are busy.
const SPARE_EXTENSIONS: usize = 4096;

pub enum Lookup<'a> {
    Live(&'a CoreSlot),
    /// The id was handed out, and its spawn has not arrived.
    Reserved(&'a CoreSlot),
    Dead,
    /// The id is from an earlier engine that used this port.
    Foreign,
}

pub struct SlotTable {
    slots: Table<CoreSlot>,
    port: &'static Port,
    port_number: usize,
    /// Applied to the key of a slot that opens. A core that traces masks the port, so that no slot is ever open.
    key_mask: Cell<u64>,
    first_free: Cell<u32>,
    /// The first generation that this engine uses, by chunk of slots.
    floors: Arc<[u32]>,
    placeholder: CoreSlot,
    spare_extensions: RefCell<Vec<Rc<Extension>>>,
}

impl SlotTable {
    pub(in crate::scheduler) fn new(port: &'static Port) -> Self {
        Self {
            slots: Table::default(),
            port,
            port_number: port.number,
            key_mask: Cell::new(u64::MAX),
            first_free: Cell::new(NO_SLOT),
            floors: port.ids.lock().floors(),
            placeholder: CoreSlot::vacant(port.own_id().slot(), MAX_GENERATION),
            spare_extensions: RefCell::default(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn port_number(&self) -> usize {
        self.port_number
    }

    /// The slot to pass to a record that needs none.
    #[inline]
    pub(in crate::scheduler) fn placeholder(&self) -> &CoreSlot {
        &self.placeholder
    }

    /// The slot that `id` names, whatever it holds now.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn at_id(&self, id: ActorId) -> Option<&CoreSlot> {
        self.slots.get(id.slot())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&self, id: ActorId) -> Option<&CoreSlot> {
        let slot = self.slots.get(id.slot())?;
        (slot.is_open_for(id) || self.id_of(slot) == id && slot.state().is_occupied())
            .then_some(slot)
    }

    /// Brings the slot that `id` names into the cache.
    #[inline]
    pub fn prefetch(&self, id: ActorId) {
        if let Some(slot) = self.at_id(id) {
            prefetch_value(slot);
        }
    }

    #[inline]
    pub fn actor(&self, id: ActorId) -> Option<&CoreSlot> {
        self.get(id).filter(|slot| slot.role() == Role::Actor)
    }

    #[inline]
    pub fn at(&self, index: u32) -> Option<&CoreSlot> {
        self.slots.get(index as usize)
    }

    #[inline]
    pub fn id_of(&self, slot: &CoreSlot) -> ActorId {
        ActorId::on_port(self.port_number, slot.key.get())
    }

    /// `id` is of this core's port.
    pub(in crate::scheduler) fn locate(&self, id: ActorId) -> Lookup<'_> {
        if let Some(slot) = self.get(id) {
            return Lookup::Live(slot);
        }
        if self.is_foreign(id) || id == self.port.own_id() {
            return Lookup::Foreign;
        }
        let slot = self.grow_to(id.slot());
        if slot.state() == State::Vacant && slot.generation() == id.generation() {
            Lookup::Reserved(slot)
        } else {
            Lookup::Dead
        }
    }

    /// Whether `id`, which is of this core's port, is from an earlier engine.
    #[inline]
    pub(in crate::scheduler) fn is_foreign(&self, id: ActorId) -> bool {
        id.generation() < self.floor(id.slot())
    }

    #[inline]
    fn floor(&self, index: usize) -> u32 {
        self.floors.get(index / CHUNK_LEN).copied().unwrap_or(0)
    }

    fn grow_to(&self, index: usize) -> &CoreSlot {
        loop {
            if let Some(slot) = self.slots.get(index) {
                return slot;
            }
            let floor = self.floor(self.slots.len()).min(MAX_GENERATION);
            self.slots.grow(|index| CoreSlot::vacant(index, floor));
        }
    }

    /// Every slot, in order of index. The walk counts as progress, so that a shutdown does not take it for a stuck core.
    pub(in crate::scheduler) fn iter(&self) -> impl Iterator<Item = &CoreSlot> {
        (0..self.slots.len())
            .filter_map(|index| self.slots.get(index))
            .inspect(|_| self.port.metrics.progress.add(1))
    }

    pub fn actors(&self) -> impl Iterator<Item = &CoreSlot> {
        self.iter()
            .filter(|slot| slot.state().is_occupied() && slot.role() == Role::Actor)
    }

    /// How many entries have this role.
    #[inline]
    pub(in crate::scheduler) fn count(&self, role: Role) -> usize {
        self.port.metrics.live(role) as usize
    }

    pub(in crate::scheduler) fn is_kept_closed(&self) -> bool {
        self.key_mask.get() != u64::MAX
    }

    /// Whether `id` was handed out, and its spawn has not arrived.
    pub fn is_reserved(&self, id: ActorId) -> bool {
        matches!(self.locate(id), Lookup::Reserved(_))
    }

    /// Sends every record down the slow path. When that ends, each slot opens again after its next record.
    pub(in crate::scheduler) fn keep_closed(&self, are_closed: bool) {
        if are_closed {
            self.key_mask.set(ActorId::LOCAL_BITS);
            self.iter().for_each(CoreSlot::close);
        } else {
            self.key_mask.set(u64::MAX);
        }
    }

    #[inline]
    pub(in crate::scheduler) fn open(&self, id: ActorId, slot: &CoreSlot) {
        let key = if slot.is_managed() {
            CoreSlot::managed_key(id)
        } else {
            id.bits()
        };
        slot.key.set(key & self.key_mask.get());
    }

    /// `CoreSlot::extend` for a backlog or a task: it uses an extension that another slot has given back.
    #[inline]
    pub(in crate::scheduler) fn extend(&self, slot: &CoreSlot) -> Rc<Extension> {
        slot.extension().unwrap_or_else(|| {
            slot.set_extension(self.spare_extensions.borrow_mut().pop().unwrap_or_default())
        })
    }

    /// Takes the slot's extension back if it holds nothing, so that an idle actor is small again. Whoever has a clone of
    /// it must not use that any more.
    #[inline]
    pub(in crate::scheduler) fn shrink(&self, slot: &CoreSlot, extension: &Extension) {
        if extension.is_blank() {
            let mut spare = self.spare_extensions.borrow_mut();
            if let Some(extension) = slot
                .take_extension()
                .filter(|_| spare.len() < SPARE_EXTENSIONS)
            {
                spare.push(extension);
            }
        }
    }

    /// Takes a slot for a `T`, which the caller puts there. It is running and open, and has no owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn insert<T: HasVTable<VTable>>(&self) -> (ActorId, &CoreSlot) {
        let slot = self.pop_free().unwrap_or_else(|| self.refill_free());
        let id = self.id_of(slot);
        slot.value.expect::<T>();
        slot.apply(Transition::Occupy);
        slot.key.set(id.bits() & self.key_mask.get());
        self.port.metrics.live[T::VTABLE.role as usize].add(1);
        (id, slot)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pop_free(&self) -> Option<&CoreSlot> {
        let slot = self.at(self.first_free.get())?;
        self.first_free.set(slot.next.get());
        Some(slot)
    }

    #[cold]
    fn refill_free(&self) -> &CoreSlot {
        let fresh = self.port.ids.lock().take_fresh_slots();
        for index in fresh.rev() {
            self.grow_to(index)
                .next
                .set(self.first_free.replace(index as u32));
        }
        self.pop_free().expect("the pool gives at least one slot")
    }

    /// Replaces an id that another thread took from the port's pool, so that spawns from other threads reuse slots too.
    pub(in crate::scheduler) fn refill_id_pool(&self) {
        if let Some(slot) = self.pop_free() {
            self.port.ids.lock().give_back(self.id_of(slot));
        }
    }

    /// Frees an empty slot that has no owner. From here on `id` is dead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn free(&self, id: ActorId, slot: &CoreSlot) -> Option<Rc<Extension>> {
        self.port.metrics.live[slot.role() as usize].add(-1);
        slot.value.expect::<NoValue>();
        if id.generation() == MAX_GENERATION {
            slot.close();
            slot.apply(Transition::Retire);
        } else {
            slot.key.set((id.bits() & ActorId::LOCAL_BITS) + 1);
            slot.apply(Transition::Free);
            slot.next.set(self.first_free.replace(id.slot() as u32));
        }
        slot.take_extension()
    }

    /// Makes the entry end with `owner`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn adopt(&self, owner: ActorId, owner_slot: &CoreSlot, id: ActorId, slot: &CoreSlot) {
        let index = id.slot() as u32;
        let next = owner_slot.first_child.replace(index);
        slot.owner.set(owner.slot() as u32);
        slot.previous.set(NO_SLOT);
        slot.next.set(next);
        if let Some(next) = self.at(next) {
            next.previous.set(index);
        }
    }

    /// Takes the entry out of its owner's list, and returns the owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn unlink(&self, slot: &CoreSlot) -> Option<&CoreSlot> {
        let owner = self.at(slot.owner.replace(NO_SLOT))?;
        let (previous, next) = (slot.previous.get(), slot.next.get());
        match self.at(previous) {
            Some(previous) => previous.next.set(next),
            None => owner.first_child.set(next),
        }
        if let Some(next) = self.at(next) {
            next.previous.set(previous);
        }
        Some(owner)
    }

    #[inline]
    pub fn owner_of(&self, slot: &CoreSlot) -> Option<&CoreSlot> {
        self.at(slot.owner.get())
    }

    /// An actor's parent, on this core or another.
    pub fn parent_of(&self, slot: &CoreSlot) -> Option<ActorId> {
        let local = self.owner_of(slot).map(|parent| self.id_of(parent));
        local.or_else(|| Some(slot.read_links(Links::remote_parent)?.actor))
    }

    /// The entries that it owns, newest first. The list must not change during the walk, which counts as progress.
    pub fn children(&self, slot: &CoreSlot) -> impl Iterator<Item = &CoreSlot> {
        iter::successors(self.at(slot.first_child.get()), |child| {
            self.at(child.next.get())
        })
        .inspect(|_| self.port.metrics.progress.add(1))
    }
}
