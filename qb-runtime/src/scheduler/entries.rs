//! Finding, filling and freeing slots, and the tree of who owns what.

use std::iter;
use std::rc::Rc;

use super::slot::{Extra, NO_SLOT, Vacancy};
use super::{Core, Kind, Phase, Role, Slot, errand};
use crate::outcome::{ActorId, Exit, MAX_GENERATION};
use crate::raw::{CHUNK_LEN, Resident};

pub enum Whereabouts<'a> {
    Live(&'a Slot),
    /// The id was handed out, and its spawn has not arrived.
    Unborn(&'a Slot),
    Dead,
    /// The id is from an earlier engine that used this port.
    Foreign,
}

impl Core {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn slot(&self, id: ActorId) -> Option<&Slot> {
        let slot = self.slots.get(id.slot())?;
        (slot.key.get() == id.bits() || self.id_of(slot) == id && slot.is_occupied())
            .then_some(slot)
    }

    #[inline]
    pub fn actor_slot(&self, id: ActorId) -> Option<&Slot> {
        self.slot(id).filter(|slot| slot.role() == Role::Actor)
    }

    #[inline]
    pub(super) fn slot_at(&self, index: u32) -> Option<&Slot> {
        self.slots.get(index as usize)
    }

    #[inline]
    pub fn id_of(&self, slot: &Slot) -> ActorId {
        ActorId::on_port(self.port_number, slot.key.get())
    }

    /// `id` is of this core's port.
    pub(super) fn locate(&self, id: ActorId) -> Whereabouts<'_> {
        if let Some(slot) = self.slot(id) {
            return Whereabouts::Live(slot);
        }
        if id.generation() < self.floor(id.slot()) || id == self.port.own_id() {
            return Whereabouts::Foreign;
        }
        let slot = self.grow_to(id.slot());
        if slot.phase.get() == Phase::Vacant && slot.generation() == id.generation() {
            Whereabouts::Unborn(slot)
        } else {
            Whereabouts::Dead
        }
    }

    fn floor(&self, index: usize) -> u32 {
        self.floors.get(index / CHUNK_LEN).copied().unwrap_or(0)
    }

    fn grow_to(&self, index: usize) -> &Slot {
        loop {
            if let Some(slot) = self.slots.get(index) {
                return slot;
            }
            let floor = |index| self.floor(index).min(MAX_GENERATION);
            self.slots
                .grow(|index| Slot::vacant(ActorId::new(self.port_number, index, floor(index))));
        }
    }

    pub fn all_slots(&self) -> impl Iterator<Item = &Slot> {
        (0..self.slots.len())
            .filter_map(|index| self.slots.get(index))
            .inspect(|_| self.port.vitals.heartbeat.add(1))
    }

    pub fn all_actors(&self) -> impl Iterator<Item = &Slot> {
        self.all_slots()
            .filter(|slot| slot.is_occupied() && slot.role() == Role::Actor)
    }

    /// Takes a slot for a `T`, which the caller puts there. It is running, and has no owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_entry<T: Resident<Kind>>(&self) -> (ActorId, &Slot) {
        let slot = self.pop_free().unwrap_or_else(|| self.refill_free());
        let id = self.id_of(slot);
        slot.body.expect::<T>();
        slot.phase.set(Phase::Running);
        self.open(id, slot);
        self.port.vitals.live[T::KIND.role as usize].add(1);
        (id, slot)
    }

    #[inline]
    pub(super) fn open(&self, id: ActorId, slot: &Slot) {
        slot.key.set(id.bits() & self.key_mask.get());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pop_free(&self) -> Option<&Slot> {
        let slot = self.slot_at(self.first_free.get())?;
        self.first_free.set(slot.next.get());
        Some(slot)
    }

    #[cold]
    fn refill_free(&self) -> &Slot {
        let fresh = self.port.ids.lock().take_fresh_slots();
        for index in fresh.rev() {
            self.grow_to(index)
                .next
                .set(self.first_free.replace(index as u32));
        }
        self.pop_free().expect("the pool gives at least one slot")
    }

    /// Replaces an id that another thread took from the pool, so that spawning from afar reuses slots too.
    pub(super) fn repay_pool(&self) {
        if let Some(slot) = self.pop_free() {
            self.port.ids.lock().give_back(self.id_of(slot));
        }
    }

    /// Makes the entry end with `owner`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn adopt(&self, owner: ActorId, owner_slot: &Slot, id: ActorId, slot: &Slot) {
        let index = id.slot() as u32;
        let next = owner_slot.first_child.replace(index);
        slot.parent.set(owner.slot() as u32);
        slot.previous.set(NO_SLOT);
        slot.next.set(next);
        if let Some(next) = self.slot_at(next) {
            next.previous.set(index);
        }
    }

    /// Gives the entry to the actor whose turn it is, and returns that actor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn adopt_for_current(&self, id: ActorId, slot: &Slot) -> Option<ActorId> {
        let owner = self.current_actor()?;
        let owner_slot = self.slots.get(owner.slot())?;
        // No slot is open on a core that traces, so an owner whose slot is open pays nothing for this.
        if owner_slot.key.get() != owner.bits() {
            self.slot(owner)?;
            if self.is_tracing.get() {
                self.trace_entry(slot);
            }
        }
        if owner_slot.role() != Role::Actor {
            return None;
        }
        self.adopt(owner, owner_slot, id, slot);
        Some(owner)
    }

    #[inline]
    pub fn owner_of(&self, slot: &Slot) -> Option<&Slot> {
        self.slot_at(slot.parent.get())
    }

    /// Newest first. The list must not change during the walk.
    pub fn children(&self, slot: &Slot) -> impl Iterator<Item = &Slot> {
        iter::successors(self.slot_at(slot.first_child.get()), |child| {
            self.slot_at(child.next.get())
        })
    }

    /// Takes the entry out of its owner's list, and returns the owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn unlink(&self, slot: &Slot) -> Option<&Slot> {
        let owner = self.slot_at(slot.parent.replace(NO_SLOT))?;
        let (previous, next) = (slot.previous.get(), slot.next.get());
        match self.slot_at(previous) {
            Some(previous) => previous.next.set(next),
            None => owner.first_child.set(next),
        }
        if let Some(next) = self.slot_at(next) {
            next.previous.set(previous);
        }
        Some(owner)
    }

    /// Ends an entry that is not an actor, if it is still there.
    #[inline]
    pub fn remove(&self, id: ActorId) {
        let Some(slot) = self.slot(id) else { return };
        if slot.body.is_lent() {
            return errand(id, move |core| {
                core.into_iter().for_each(|core| core.remove(id))
            });
        }
        slot.body.clear();
        // The value's `Drop` may have removed it already.
        if self.id_of(slot) == id {
            self.release_entry(id, slot);
        }
    }

    /// Frees the slot of an entry that is not an actor, and whose value is gone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn release_entry(&self, id: ActorId, slot: &Slot) {
        self.unlink(slot);
        if let Some(extra) = self.release(id, slot) {
            extra.tell_waiters(&Exit::Stopped);
        }
    }

    /// Frees an empty, unlinked slot. From here on `id` is dead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn release(&self, id: ActorId, slot: &Slot) -> Option<Rc<Extra>> {
        self.port.vitals.live[slot.role() as usize].add(-1);
        slot.body.expect::<Vacancy>();
        if id.generation() == MAX_GENERATION {
            slot.enter(Phase::Retired);
        } else {
            slot.key.set((id.bits() & ActorId::LOCAL_BITS) + 1);
            slot.phase.set(Phase::Vacant);
            slot.next.set(self.first_free.replace(id.slot() as u32));
        }
        slot.take_extra()
    }
}
