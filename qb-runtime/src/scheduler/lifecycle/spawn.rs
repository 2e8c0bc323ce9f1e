//! Spawning and starting actors.
//!
//! A child on its parent's core takes a slot at once. Any other actor gets a *reserved* id from its core's port, and
//! the spawn follows as a record.

use std::any::Any;
use std::sync::Arc;

use super::state::{State, Transition};
use super::tier::Tier;
use super::waiters::notify_started;
use crate::outcome::{ActorId, Exit, catch};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::deferred::Deferred;
use crate::scheduler::message::control::{
    emit_on_core_of, run_now_or_on_core_of, run_on_live_core_of,
};
use crate::scheduler::message::header::{Info, Route};
use crate::scheduler::observe::observer::TraceEvent;
use crate::scheduler::shared::Shared;
use crate::scheduler::slots::links::RemoteParent;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::table::Lookup;
use crate::scheduler::slots::vtable::{Role, VTable};
use crate::scheduler::transport::port::Port;

#[derive(Default)]
pub struct SpawnOptions {
    /// `None` for a top-level actor.
    pub parent: Option<ActorId>,
    pub name: Option<Arc<str>>,
    /// Of a top-level actor.
    pub tier: Tier,
    /// Dropped when the actor has ended, before anybody is told so.
    pub drop_guards: Vec<Box<dyn Any + Send>>,
    pub group_stop: Option<GroupStop>,
}

/// A parent that stops calls this in place of stopping the child, for children that have to stop together.
pub type GroupStop = Arc<dyn Fn() + Send + Sync>;

/// Represents a child, which may be on another core, in its parent's list.
pub struct RemoteChild(pub ActorId, pub Option<GroupStop>);

impl HasVTable<VTable> for RemoteChild {
    const VTABLE: &'static VTable = &VTable::of::<Self>(Role::RemoteChild);
}

/// What a spawn does on its actor's core. It is boxed so that the rest is compiled once, and not for each actor.
type Install = Box<dyn FnOnce(&Core, &CoreSlot) + Send>;

/// Spawns a `T` under an id from `Port::reserve_id`. `install` runs on its core, and calls `Core::build`.
pub fn spawn_reserved<T: HasVTable<VTable>>(
    engine: &Shared,
    id: ActorId,
    options: SpawnOptions,
    install: impl FnOnce(&Core, &CoreSlot) + Send + 'static,
) {
    let install = move |core: &Core, slot: &CoreSlot| {
        slot.value.expect::<T>();
        install(core, slot);
    };
    spawn_any(engine, id, T::VTABLE, options, Box::new(install));
}

fn spawn_any(
    engine: &Shared,
    id: ActorId,
    vtable: &'static VTable,
    options: SpawnOptions,
    install: Install,
) {
    engine.observe(|| TraceEvent::Spawn {
        id,
        by: options
            .parent
            .or_else(|| Current::with(|core| core?.turn.actor())),
        vtable,
        name: options.name.clone(),
    });
    match options.parent {
        None if engine.add_root(options.tier) => send_spawn(id, None, options, install),
        None => abandon(id),
        Some(actor) => run_now_or_on_core_of(actor, move |core| {
            let child = RemoteChild(id, options.group_stop.clone());
            match core.and_then(|core| core.add_remote_child(actor, child)) {
                Some((proxy, tier)) => {
                    let options = SpawnOptions { tier, ..options };
                    send_spawn(id, Some(RemoteParent { actor, proxy }), options, install)
                }
                None => abandon(id),
            }
        }),
    }
}

/// Gives up a reserved id. Whatever was sent to it becomes dead letters.
pub fn abandon(id: ActorId) {
    run_on_live_core_of(id, move |core| core.defer(Deferred::End(id, Exit::Gone)));
}

pub fn leave_remote_parent(RemoteParent { proxy, .. }: RemoteParent) {
    run_on_live_core_of(proxy, move |core| core.remove_remote_child(proxy));
}

fn send_spawn(id: ActorId, parent: Option<RemoteParent>, options: SpawnOptions, install: Install) {
    Port::of(id).metrics.remote_actors.add(1);
    let tier = options.tier;
    // Boxed, because most spawns have none of this and many may be queued at once.
    let links = (parent.is_some() || options.name.is_some() || !options.drop_guards.is_empty())
        .then(|| Box::new((parent, options)));
    emit_on_core_of(id, move |core| {
        let parent = links.as_ref().and_then(|links| links.0);
        let Some((core, slot)) = core.and_then(|core| Some((core, core.occupy_reserved(id)?)))
        else {
            drop(links);
            if core.is_none() {
                abandon(id);
            }
            return cancel_spawn(id, parent, tier);
        };
        slot.set_root(parent.is_none());
        slot.set_tier(tier);
        core.update_fast_send();
        if let Some(links) = links {
            slot.extend()
                .links()
                .init(links.1.name, parent, links.1.drop_guards);
        }
        install(core, slot);
    });
}

/// The actor was killed before its spawn arrived, the spawn was withheld, or its core has closed.
fn cancel_spawn(id: ActorId, parent: Option<RemoteParent>, tier: Tier) {
    let Some((engine, _)) = Shared::of(id) else {
        return;
    };
    Port::of(id).metrics.remote_actors.add(-1);
    match parent {
        Some(parent) => leave_remote_parent(parent),
        None => engine.remove_root(tier),
    }
}

impl Core {
    /// Returns the proxy entry and the tier, or `None` if the parent takes no more children.
    fn add_remote_child(&self, parent: ActorId, child: RemoteChild) -> Option<(ActorId, Tier)> {
        let waits_for_children = |slot: &CoreSlot| {
            slot.read_links(|links| links.with_ending(|ending| ending.children_left)) > Some(0)
        };
        let parent_slot = self
            .slots
            .actor(parent)
            .filter(|slot| !slot.state().is_down() && !waits_for_children(slot))?;
        let (id, slot) = self.slots.insert::<RemoteChild>();
        slot.value.put(Pooled::new(child));
        self.slots.adopt(parent, parent_slot, id, slot);
        Some((id, parent_slot.tier()))
    }

    /// Occupies the slot of a reserved id, unless that was killed before its spawn arrived.
    pub fn occupy_reserved(&self, id: ActorId) -> Option<&CoreSlot> {
        let Lookup::Reserved(slot) = self.slots.locate(id) else {
            return None;
        };
        slot.apply(Transition::Start);
        self.slots.refill_id_pool();
        Some(slot)
    }

    /// Fills a slot from `occupy_reserved` with something that is not an actor.
    pub fn put_reserved<T: HasVTable<VTable>>(&self, id: ActorId, slot: &CoreSlot, value: T) {
        slot.value.put(Pooled::new(value));
        self.port.metrics.live[T::VTABLE.role as usize].add(1);
        slot.apply(Transition::Return);
        self.reschedule(id, slot);
    }

    /// Takes a slot for a child of `parent` on this core. The caller puts the value there, or calls `start_later`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn insert_child<T: HasVTable<VTable>>(&self, parent: ActorId) -> (ActorId, &CoreSlot) {
        let parent_slot = self
            .slots
            .get(parent)
            .expect("an actor that is running has a slot");
        let (id, slot) = self.slots.insert::<T>();
        slot.set_tier(parent_slot.tier());
        self.shared
            .observe(|| TraceEvent::spawn(id, Some(parent), T::VTABLE));
        self.slots.adopt(parent, parent_slot, id, slot);
        if let Some(capacity) = T::VTABLE.actor.as_ref().and_then(|actor| actor.capacity) {
            self.port.inbox.capacities.set(id, capacity);
            self.update_fast_send();
        }
        (id, slot)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spawn_child<T: HasVTable<VTable>>(&self, parent: ActorId, value: T) -> ActorId {
        let (id, slot) = self.insert_child::<T>(parent);
        slot.value.put(Pooled::new(value));
        let has_hooks = const {
            matches!(&T::VTABLE.actor, Some(actor) if actor.start.is_some() || actor.tick.is_some())
        };
        if has_hooks || !self.may_start(slot) {
            self.start_later(id, slot);
        }
        id
    }

    /// Builds and starts the actor once the code that is running has returned.
    #[inline]
    pub fn start_later(&self, id: ActorId, slot: &CoreSlot) {
        slot.close();
        slot.apply(Transition::Start);
        emit_on_core_of(id, move |core| {
            if let Some(core) = core
                && let Some(slot) = core
                    .slots
                    .get(id)
                    .filter(|slot| slot.state() == State::Starting)
            {
                match core.supervisors.get(slot) {
                    Some(supervisor) => supervisor.build(core, id, slot),
                    None => core.build(id, slot, &mut || ()),
                }
            }
        });
    }

    #[inline]
    fn may_start(&self, slot: &CoreSlot) -> bool {
        self.exits.core_failure().is_none() && !self.shared.is_stopping(slot.tier())
    }

    /// Calls `construct`, which puts the actor's value in its slot, and then `on_start`. No user code may be running.
    pub fn build(&self, id: ActorId, slot: &CoreSlot, construct: &mut dyn FnMut()) {
        slot.apply(Transition::Start);
        if !self.may_start(slot) {
            return self.defer(Deferred::End(id, Exit::Gone));
        }
        let Some(hooks) = &slot.vtable().actor else {
            return;
        };
        if hooks.tick.is_some() {
            self.set_ticking(id, true);
        }
        self.begin_turn(Route::to(id), Info::NO_EVENT);
        let started = catch(|| {
            construct();
            if let Some(on_start) = hooks.start.filter(|_| !self.turn.has_failed()) {
                on_start(id, slot);
            }
        });
        match started {
            Err(cause) => self.fail_turn(*cause),
            Ok(()) if slot.state() == State::Starting => self.resume(id, slot),
            // An async `on_start` goes on as a task.
            Ok(()) => {}
        }
    }

    /// The actor's `on_start` or async handler has returned.
    #[inline]
    pub(in crate::scheduler) fn resume(&self, id: ActorId, slot: &CoreSlot) {
        if self.turn.has_failed() {
            return;
        }
        let before = slot.state();
        slot.apply(Transition::Return);
        if !before.has_started()
            && let Some(extension) = slot.extension()
        {
            notify_started(&extension);
        }
        self.reschedule(id, slot);
        if before.stops_after_task() {
            self.defer(Deferred::End(id, Exit::Stopped));
        }
    }
}
