//! Spawning and starting.

use std::any::Any;
use std::sync::Arc;

use super::entries::Whereabouts;
use super::slot::RemoteParent;
use super::{
    Chore, Core, Current, Info, Kind, Phase, Port, Role, Route, Shared, Sighting, Slot, Stage,
    errand,
};
use crate::outcome::{ActorId, Exit, catch};
use crate::raw::{Pooled, Resident};

/// Who spawns an actor from afar, and what it takes along.
#[derive(Default)]
pub struct Origin {
    /// `None` for the engine.
    pub parent: Option<ActorId>,
    pub name: Option<Arc<str>>,
    /// Dropped when the actor has ended, before anybody is told so.
    pub keepsakes: Vec<Box<dyn Any + Send>>,
}

pub(super) struct RemoteChild(pub ActorId);

impl Resident<Kind> for RemoteChild {
    const KIND: &'static Kind = &Kind::of::<Self>(Role::RemoteChild);
}

/// Spawns a `T` under an id from `Port::promise_id`. On its core, `install` calls `Core::build`.
pub fn launch<T: Resident<Kind>>(
    engine: &Shared,
    id: ActorId,
    origin: Origin,
    install: impl FnOnce(&Core, &Slot) + Send + 'static,
) {
    engine.observe(|| Sighting::Spawn {
        id,
        by: origin
            .parent
            .or_else(|| Current::with(|core| core?.current_actor())),
        kind: T::KIND,
        name: origin.name.as_ref(),
    });
    let Some(parent) = origin.parent else {
        return if engine.add_root() {
            send_spawn::<T>(id, None, origin, install)
        } else {
            abandon(id)
        };
    };
    let from_parents_core =
        move |core: Option<&Core>| match core.and_then(|core| core.add_remote_child(parent, id)) {
            Some(stand_in) => send_spawn::<T>(
                id,
                Some(RemoteParent {
                    actor: parent,
                    stand_in,
                }),
                origin,
                install,
            ),
            None => abandon(id),
        };
    Current::with(|core| match core {
        Some(core) if core.port_number == parent.port() => from_parents_core(Some(core)),
        _ => errand(parent, from_parents_core),
    });
}

/// Gives up a promised id. Whatever was sent to it becomes dead letters.
pub fn abandon(id: ActorId) {
    errand(id, move |core| {
        core.into_iter()
            .for_each(|core| core.add_chore(Chore::End(id, Exit::Gone)))
    });
}

fn send_spawn<T: Resident<Kind>>(
    id: ActorId,
    parent: Option<RemoteParent>,
    origin: Origin,
    install: impl FnOnce(&Core, &Slot) + Send + 'static,
) {
    Port::of(id).vitals.guest_actors.add(1);
    // Most spawns have none of this, and many may be queued at once.
    let luggage = (parent.is_some() || origin.name.is_some() || !origin.keepsakes.is_empty())
        .then(|| Box::new((parent, origin)));
    errand(id, move |core| {
        match core.and_then(|core| Some((core, core.claim_promised(id)?))) {
            Some((core, slot)) => {
                slot.body.expect::<T>();
                core.unpack(slot, luggage);
                install(core, slot);
            }
            None => call_off_spawn(id, luggage.and_then(|luggage| luggage.0)),
        }
    });
}

fn call_off_spawn(id: ActorId, parent: Option<RemoteParent>) {
    let Some((engine, _)) = Port::engine_of(id) else {
        return;
    };
    Port::of(id).vitals.guest_actors.add(-1);
    match parent {
        Some(parent) => parent.child_has_ended(),
        None => engine.remove_root(),
    }
}

impl Core {
    fn add_remote_child(&self, parent: ActorId, child: ActorId) -> Option<ActorId> {
        let is_waiting_to_end = |slot: &Slot| {
            slot.extra()
                .is_some_and(|extra| extra.ending.borrow().is_some())
        };
        let parent_slot = self
            .actor_slot(parent)
            .filter(|slot| slot.phase.get() != Phase::Down && !is_waiting_to_end(slot))?;
        let (id, slot) = self.open_entry::<RemoteChild>();
        slot.body.put(Pooled::new(RemoteChild(child)));
        self.adopt(parent, parent_slot, id, slot);
        Some(id)
    }

    /// Occupies the slot of a promised id, unless that was killed before its spawn arrived.
    pub fn claim_promised(&self, id: ActorId) -> Option<&Slot> {
        let Whereabouts::Unborn(slot) = self.locate(id) else {
            return None;
        };
        slot.enter(Phase::Starting);
        self.repay_pool();
        Some(slot)
    }

    fn unpack(&self, slot: &Slot, luggage: Option<Box<(Option<RemoteParent>, Origin)>>) {
        self.refresh_fast_port();
        slot.is_root
            .set(luggage.as_ref().is_none_or(|luggage| luggage.0.is_none()));
        if let Some(luggage) = luggage {
            let (parent, origin) = *luggage;
            let extra = slot.ensure_extra();
            extra.remote_parent.set(parent);
            if let Some(name) = origin.name {
                extra.name.get_or_init(|| name);
            }
            extra
                .keepsakes
                .borrow_mut()
                .extend(origin.keepsakes.into_iter().map(|keepsake| keepsake as _));
        }
    }

    /// Takes a slot for a child of `parent` on this core. The caller puts the value there, or arranges for `build`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_child<T: Resident<Kind>>(&self, parent: ActorId) -> (ActorId, &Slot) {
        let parent_slot = self
            .slot(parent)
            .expect("an actor that is running has a slot");
        let (id, slot) = self.open_entry::<T>();
        self.shared
            .observe(|| Sighting::spawn(id, Some(parent), T::KIND));
        self.adopt(parent, parent_slot, id, slot);
        if let Some(capacity) = T::KIND.actor.as_ref().and_then(|actor| actor.capacity) {
            self.port.gates.set(id, capacity);
            self.refresh_fast_port();
        }
        (id, slot)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spawn_child<T: Resident<Kind>>(&self, parent: ActorId, value: T) -> ActorId {
        let (id, slot) = self.open_child::<T>(parent);
        slot.body.put(Pooled::new(value));
        let has_hooks = const {
            matches!(&T::KIND.actor, Some(actor) if actor.start.is_some() || actor.tick.is_some())
        };
        if has_hooks || !self.takes_new_actors() {
            self.start_later(id, slot);
        } else {
            slot.started.set(true);
        }
        id
    }

    /// Builds and starts the actor once the code that is running has returned.
    #[inline]
    pub fn start_later(&self, id: ActorId, slot: &Slot) {
        slot.enter(Phase::Starting);
        errand(id, move |core| {
            if let Some(core) = core
                && let Some(slot) = core
                    .slot(id)
                    .filter(|slot| slot.phase.get() == Phase::Starting)
            {
                match slot.supervisor() {
                    Some(supervisor) => supervisor.build(core, id, slot),
                    None => core.build(id, slot, &mut || ()),
                }
            }
        });
    }

    #[inline]
    fn takes_new_actors(&self) -> bool {
        self.cause_of_death.get().is_none() && self.shared.stage() < Stage::Stopping
    }

    /// Calls `construct`, which puts the actor's value in its slot, and then starts it. No user code may be running.
    pub fn build(&self, id: ActorId, slot: &Slot, construct: &mut dyn FnMut()) {
        slot.enter(Phase::Starting);
        if !self.takes_new_actors() {
            return self.add_chore(Chore::End(id, Exit::Gone));
        }
        let Some(hooks) = &slot.body.kind().actor else {
            return;
        };
        if hooks.tick.is_some() {
            self.set_ticking(id, true);
        }
        self.begin_turn(Route::to(id), Info::NO_EVENT);
        let started = catch(|| {
            construct();
            hooks.start.into_iter().for_each(|start| start(id, slot));
        });
        match started {
            Err(cause) => self.fail_turn(*cause),
            Ok(()) if slot.phase.get() == Phase::Starting => self.resume(id, slot),
            Ok(()) => {}
        }
    }

    /// The actor's `on_start` or async handler has returned.
    #[inline]
    pub(super) fn resume(&self, id: ActorId, slot: &Slot) {
        if self.has_failed_turn() {
            return;
        }
        slot.phase.set(Phase::Running);
        if !slot.started.replace(true)
            && let Some(extra) = slot.extra()
        {
            extra.tell_start_waiters();
        }
        self.review(id, slot);
    }

    /// Opens a slot from `claim_promised` for something that is not an actor.
    pub fn open_promised<T: Resident<Kind>>(&self, id: ActorId, slot: &Slot, value: T) {
        slot.body.put(Pooled::new(value));
        self.port.vitals.live[T::KIND.role as usize].add(1);
        slot.phase.set(Phase::Running);
        self.review(id, slot);
    }
}
