//! What the scheduler does for a `Manager` and its actors. `stop.rs` asks the manager at each step of an ending.

use std::rc::Rc;
use std::sync::Arc;

use super::state::{State, Transition};
use super::tier::Tier;
use crate::outcome::{ActorId, Cause, Exit};
use crate::raw::HasVTable;
use crate::scheduler::core::Core;
use crate::scheduler::message::control::{kill, run_on_core_of};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::observe::observer::TraceEvent;
use crate::scheduler::shared::{Shared, Stage};
use crate::scheduler::slots::links::Links;
use crate::scheduler::slots::manager::{Manager, ManagerEntry};
use crate::scheduler::slots::slot::{CoreSlot, Extension};
use crate::scheduler::slots::vtable::VTable;

/// Puts a manager under an id from `Port::reserve_id`. If the engine is shutting down, it is closed from the start.
pub fn spawn_manager(
    engine: &Shared,
    id: ActorId,
    make: impl FnOnce() -> Rc<dyn Manager> + Send + 'static,
) {
    let is_root = engine.add_root(Tier::Normal);
    run_on_core_of(id, move |core| {
        let Some((core, slot)) = core.and_then(|core| Some((core, core.occupy_reserved(id)?)))
        else {
            return;
        };
        let manager = make();
        core.requests.remember_askers();
        slot.set_root(is_root);
        slot.set_tier(Tier::Normal);
        core.put_reserved(id, slot, ManagerEntry(manager.clone()));
        if !is_root || core.has_failed() || core.is_stopping() {
            manager.close(core);
        }
    });
}

/// The manager that is in this slot.
#[inline]
pub fn manager_in(slot: &CoreSlot) -> Option<Rc<dyn Manager>> {
    Some(slot.value.borrow_mut::<ManagerEntry>()?.0.clone())
}

impl Core {
    #[inline]
    pub fn manager_of(&self, slot: &CoreSlot) -> Option<Rc<dyn Manager>> {
        manager_in(self.slots.owner_of(slot).filter(|_| slot.is_managed())?)
    }

    /// The name of this one actor, if it has one.
    pub fn own_name(&self, slot: &CoreSlot) -> Option<Arc<str>> {
        match self.manager_of(slot) {
            Some(manager) => manager.name_of(self.slots.id_of(slot)),
            None => slot.read_links(Links::name),
        }
    }

    /// What logs call the actor.
    pub fn name_of(&self, slot: &CoreSlot) -> Arc<str> {
        self.own_name(slot)
            .unwrap_or_else(|| slot.vtable().name().into())
    }

    pub fn has_failed(&self) -> bool {
        self.exits.core_failure().is_some()
    }

    /// Whether a shutdown has told the ordinary actors to stop.
    pub fn is_stopping(&self) -> bool {
        self.shared.is_stopping(Tier::Normal)
    }

    /// What an event hears that no actor can be started for.
    pub fn why_closed(&self) -> Rejection {
        Rejection::gone(self.exits.core_failure().cloned()).counted_in(self.shared.unfinished())
    }

    /// Takes a slot for an actor of `manager`. Its events wait until it is built.
    pub fn insert_managed<T: HasVTable<VTable>>(&self, manager: ActorId) -> ActorId {
        let owner = self.slots.get(manager).expect("a manager keeps its slot");
        let (id, slot) = self.slots.insert::<T>();
        slot.close();
        slot.apply(Transition::Start);
        slot.set_tier(Tier::Normal);
        slot.set_managed(true);
        self.slots.adopt(manager, owner, id, slot);
        id
    }

    /// Builds an actor from `insert_managed`, unless it has been ended since. No user code may be running.
    pub fn build_managed(&self, id: ActorId, construct: &mut dyn FnMut(&CoreSlot)) {
        if let Some(slot) = self
            .slots
            .get(id)
            .filter(|slot| slot.state() == State::Starting)
        {
            self.shared.observe(|| TraceEvent::Spawn {
                id,
                by: None,
                vtable: slot.vtable(),
                name: self.own_name(slot),
            });
            self.build(id, slot, &mut || construct(slot));
            self.end_turn();
        }
    }

    #[inline(never)]
    pub(in crate::scheduler) fn note_use(&self, id: ActorId, slot: &CoreSlot) {
        if let Some(manager) = self.manager_of(slot) {
            manager.note_use(id);
        }
    }

    /// A managed actor's successor waits for these children, so they get only so long to stop.
    pub(super) fn limit_childrens_stop(&self, id: ActorId, slot: &CoreSlot) {
        let limit = self.shared.settings.shutdown_timeout;
        let (timer, timer_slot) = self.call_after(limit, move |core| {
            let children = core.slots.get(id).map_or_else(Vec::new, |slot| core.child_actors(slot));
            // A shutdown has a limit of its own.
            if !children.is_empty() && core.shared.stage() == Stage::Running {
                let why = format!("its children did not stop within the shutdown timeout of {limit:?}, and are killed");
                core.shared.announce_failure(&core.failure_of(id, None, Cause::error(why.into())));
                children.into_iter().for_each(kill);
            }
        });
        self.slots.adopt(id, slot, timer, timer_slot);
    }

    /// The manager has no actors left and will start none, so a shutdown need not wait for it.
    pub fn retire_manager(&self, manager: ActorId) {
        if let Some(slot) = self.slots.get(manager).filter(|slot| slot.is_root()) {
            slot.set_root(false);
            self.shared.remove_root(Tier::Normal);
        }
    }

    pub(super) fn is_ending_delayed(&self, id: ActorId, slot: &CoreSlot) -> bool {
        self.manager_of(slot)
            .is_some_and(|manager| manager.delays_ending(id))
    }

    /// Takes the backlog from an actor that is ending, if a successor is to have it. Those who wait for the end are told.
    pub(super) fn take_for_successor(
        &self,
        id: ActorId,
        slot: &CoreSlot,
        exit: &Exit,
    ) -> Option<Rc<Extension>> {
        let extension = slot.extension()?;
        let backlog = &extension.backlog;
        // A notice was for the old value, and is no reason for a new one. Those behind an event come to nothing later.
        while let Some(notice) = backlog.pop_notice() {
            notice.open(|notice| Rejection::after(exit).apply(notice));
        }
        if backlog.len() + backlog.postponed_len() == 0 {
            return None;
        }
        super::waiters::notify_ended(&extension, exit);
        backlog.release_postponed();
        backlog.set_scheduled(false);
        backlog.set_paused(false);
        self.end_congestion(id, backlog);
        if let Some(links) = extension.existing_links() {
            links.forget_value();
        }
        slot.take_extension()
    }

    pub(super) fn start_successor(
        &self,
        manager: &dyn Manager,
        extension: Rc<Extension>,
    ) -> ActorId {
        let id = manager.insert_actor(self);
        let slot = self.slots.get(id).expect("it has just been inserted");
        slot.set_extension(extension);
        id
    }
}
