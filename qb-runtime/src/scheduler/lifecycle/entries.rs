//! The life of entries that are not actors: asks, timers, subscriptions and sockets.

use super::managed::manager_in;
use super::waiters::notify_ended;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::core::Core;
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::message::header::Info;
use crate::scheduler::observe::report::catch_unowned;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::table::Lookup;
use crate::scheduler::slots::vtable::Role;

impl Core {
    /// Gives the entry to the actor whose turn it is, and returns that actor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn adopt_for_current(&self, id: ActorId, slot: &CoreSlot) -> Option<ActorId> {
        let owner = self.turn.actor()?;
        let owner_slot = self.slots.get(owner)?;
        if self.turn.is_traced() {
            self.trace_entry(slot);
        }
        if owner_slot.role() != Role::Actor {
            return None;
        }
        self.slots.adopt(owner, owner_slot, id, slot);
        Some(owner)
    }

    /// Drops the entry's value and frees its slot, if it is still there.
    #[inline]
    pub fn remove(&self, id: ActorId) {
        let Some(slot) = self.slots.get(id) else {
            return;
        };
        if slot.value.is_borrowed() {
            return run_on_live_core_of(id, move |core| core.remove(id));
        }
        slot.value.clear();
        // The value's `Drop` may have removed it already.
        if self.slots.id_of(slot) == id {
            self.release_entry(id, slot);
        }
    }

    /// Frees the slot of an entry whose value is gone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn release_entry(&self, id: ActorId, slot: &CoreSlot) {
        self.slots.unlink(slot);
        if let Some(extension) = self.slots.free(id, slot) {
            notify_ended(&extension, &Exit::Stopped);
        }
    }

    #[cold]
    pub(in crate::scheduler) fn discard(&self, id: ActorId) {
        // If the value's `Drop` panics, the second round finds the entry empty and frees it.
        for _ in 0..2 {
            catch_unowned(id, Info::NO_EVENT, || self.remove(id));
        }
    }

    /// A stop or a kill whose target is not a live actor. The port's own id stands for every actor of the core.
    #[cold]
    pub(in crate::scheduler) fn end_non_actor(&self, id: ActorId, exit: &Exit) {
        match self.slots.locate(id) {
            _ if id == self.port.own_id() => self.kill_for_shutdown(),
            Lookup::Live(slot) if let Some(manager) = manager_in(slot) => manager.close(self),
            Lookup::Live(slot) if slot.role() != Role::Actor => (slot.vtable().abort)(slot, exit),
            Lookup::Reserved(slot) => self.end_reserved(id, slot, exit),
            _ => {}
        }
    }
}
