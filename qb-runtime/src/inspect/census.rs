//! What one core holds. The core counts it itself, in slices, and works in between.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::actor_info::ActorInfo;
use super::ranking::Ranking;
use crate::outcome::{ActorId, Waits};
use crate::raw::CHUNK_LEN;
use crate::scheduler::{Core, CoreSlot, QueueWalk, Role, VTable, manager_in};
use crate::sys::Time;

pub const LISTED_ACTORS: usize = 100;
const MAX_PARENTS: usize = 200;
const SLOTS_PER_STEP: u32 = 32;
pub const UNKNOWN_TYPE: &str = "unknown";

pub struct Census {
    walk: Option<QueueWalk>,
    /// By slot, in chunks, so that it never has to be moved: the events that are in the core's queues.
    queued: Vec<Option<Box<[u32; CHUNK_LEN]>>>,
    /// `None` until the queues have been counted.
    next_slot: Option<u32>,
    /// Actors to describe however they rank.
    wanted: Vec<ActorId>,
    parents: FxHashSet<ActorId>,
    most_waiting: Ranking<(usize, Option<Duration>), ActorInfo>,
    longest_busy: Ranking<Duration, ActorInfo>,
    most_restarted: Ranking<u64, ActorInfo>,
    /// By the address of the type's vtable, of which there can be several.
    types: FxHashMap<usize, TypeCount>,
    awaits: Vec<Await>,
    busy_entities: Vec<(Arc<str>, ActorId)>,
    directories: Vec<ActorId>,
    described: Vec<ActorInfo>,
    is_done: bool,
}

pub struct TypeCount {
    pub vtable: &'static VTable,
    pub actors: usize,
    pub waiting: usize,
}

pub struct Await {
    pub actor: ActorId,
    pub target: ActorId,
    /// A request to an entity goes to its directory or a proxy, so only this tells which entity it is for.
    pub target_name: Option<Arc<str>>,
    /// When the handler that awaits began.
    pub began: Time,
}

/// What a finished census found. An actor may be described more than once.
pub struct Counts {
    pub types: Vec<TypeCount>,
    pub actors: Vec<ActorInfo>,
    pub awaits: Vec<Await>,
    /// Those that are in an async handler.
    pub busy_entities: Vec<(Arc<str>, ActorId)>,
    pub directories: Vec<ActorId>,
}

impl Census {
    pub fn new(wanted: Vec<ActorId>) -> Self {
        Self {
            walk: None,
            queued: Vec::new(),
            next_slot: None,
            wanted,
            parents: FxHashSet::default(),
            most_waiting: Ranking::new(LISTED_ACTORS),
            longest_busy: Ranking::new(LISTED_ACTORS),
            most_restarted: Ranking::new(LISTED_ACTORS / 10),
            types: FxHashMap::default(),
            awaits: Vec::new(),
            busy_entities: Vec::new(),
            directories: Vec::new(),
            described: Vec::new(),
            is_done: false,
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Takes short steps until it is done or must stop. No user code may be running.
    pub fn run(&mut self, core: &Core, must_stop: impl Fn() -> bool) {
        let now = core.shared().clock.now();
        while !self.is_done {
            match self.next_slot {
                None => self.count_queued(core),
                Some(first) if core.slots().at(first).is_some() => {
                    let next = first + SLOTS_PER_STEP;
                    for slot in (first..next).filter_map(|index| core.slots().at(index)) {
                        self.count_slot(core, slot, now);
                    }
                    self.next_slot = Some(next);
                }
                Some(_) => self.describe_wanted(core, now),
            }
            if must_stop() {
                return;
            }
        }
    }

    pub fn into_counts(self) -> Counts {
        let ranked = (self.most_waiting.into_values())
            .chain(self.longest_busy.into_values())
            .chain(self.most_restarted.into_values());
        Counts {
            types: self.types.into_values().collect(),
            actors: ranked.chain(self.described).collect(),
            awaits: self.awaits,
            busy_entities: self.busy_entities,
            directories: self.directories,
        }
    }

    fn count_queued(&mut self, core: &Core) {
        let walk = self.walk.get_or_insert_with(|| QueueWalk::begin(core));
        let has_more = walk.step(core, |target| {
            if core.slots().get(target).is_some() {
                let (chunk, index) = (target.slot() / CHUNK_LEN, target.slot() % CHUNK_LEN);
                if self.queued.len() <= chunk {
                    self.queued.resize(chunk + 1, None);
                }
                let counts = self.queued[chunk].get_or_insert_with(|| Box::new([0; CHUNK_LEN]));
                counts[index] = counts[index].saturating_add(1);
            }
        });
        self.next_slot = (!has_more).then_some(0);
    }

    fn queued_for(&self, id: ActorId) -> usize {
        let counts = self.queued.get(id.slot() / CHUNK_LEN);
        (counts.and_then(Option::as_ref)).map_or(0, |counts| counts[id.slot() % CHUNK_LEN] as usize)
    }

    fn count_slot(&mut self, core: &Core, slot: &CoreSlot, now: Time) {
        if !slot.state().is_occupied() {
            return;
        }
        match slot.role() {
            Role::Actor => {
                self.count_actor(core, slot, now);
                self.note_parent(core, slot);
            }
            Role::RemoteChild => self.note_parent(core, slot),
            Role::Ask => self.note_awaits(core, slot),
            Role::Other if manager_in(slot).is_some() => self.count_directory(core, slot),
            _ => {}
        }
    }

    fn count_actor(&mut self, core: &Core, slot: &CoreSlot, now: Time) {
        let id = core.slots().id_of(slot);
        let queued = self.queued_for(id);
        let (backlog, task) = slot.extension().map_or((0, None), |extension| {
            (extension.backlog.len(), extension.task.describe())
        });
        let (waiting, busy_for) = (queued + backlog, task.map(|(began, _)| now.since(began)));
        let of_type = self.of_type(slot.vtable());
        of_type.actors += 1;
        of_type.waiting += waiting;

        let describe = || describe(core, slot, queued, now);
        self.most_waiting.offer((waiting, busy_for), describe);
        if let Some(busy_for) = busy_for {
            self.longest_busy.offer(busy_for, describe);
            if slot.is_managed() {
                self.busy_entities
                    .extend(core.own_name(slot).map(|name| (name, id)));
            }
        }
        if let restarts @ 1.. = restarts(core, slot) {
            self.most_restarted.offer(restarts, describe);
        }
    }

    /// Events for keys that are asleep count for the entities' type.
    fn count_directory(&mut self, core: &Core, directory: &CoreSlot) {
        let id = core.slots().id_of(directory);
        self.directories.push(id);
        let first = core.slots().children(directory).next();
        if let Some(entity) = first.filter(|slot| slot.is_managed()) {
            self.of_type(entity.vtable()).waiting += self.queued_for(id);
        }
    }

    fn of_type(&mut self, vtable: &'static VTable) -> &mut TypeCount {
        let of_type = self.types.entry(ptr::from_ref(vtable).addr());
        of_type.or_insert(TypeCount {
            vtable,
            actors: 0,
            waiting: 0,
        })
    }

    fn note_parent(&mut self, core: &Core, child: &CoreSlot) {
        if self.parents.len() < MAX_PARENTS
            && let Some(parent) = core.slots().owner_of(child)
            && self.parents.insert(core.slots().id_of(parent))
        {
            self.wanted.push(core.slots().id_of(parent));
        }
    }

    fn note_awaits(&mut self, core: &Core, ask: &CoreSlot) {
        let Some(owner) = core.slots().owner_of(ask) else {
            return;
        };
        let Some((began, _)) = owner.extension().and_then(|it| it.task.describe()) else {
            return;
        };
        let (mut waits, actor) = (Waits::of_targets(), core.slots().id_of(owner));
        (ask.vtable().list_waits)(ask, &mut waits);
        if let Some(targets) = waits.targets.filter(|_| waits.is_awaited) {
            let awaits = targets.into_iter().map(|target| Await {
                actor,
                target: target.target,
                target_name: target.name,
                began,
            });
            self.awaits.extend(awaits);
        }
    }

    fn describe_wanted(&mut self, core: &Core, now: Time) {
        let Some(id) = self.wanted.pop() else {
            self.is_done = true;
            return;
        };
        if let Some(slot) = core.slots().actor(id) {
            let actor = describe(core, slot, self.queued_for(id), now);
            self.described.push(actor);
        } else if core.slots().is_reserved(id) {
            self.described
                .push(ActorInfo::new(id, UNKNOWN_TYPE, core.index()));
        }
    }
}

fn restarts(core: &Core, slot: &CoreSlot) -> u64 {
    let supervisor = core.supervisors().get(slot);
    supervisor.map_or(0, |supervisor| supervisor.restarts())
}

fn describe(core: &Core, slot: &CoreSlot, queued: usize, now: Time) -> ActorInfo {
    let extension = slot.extension();
    let backlog = extension.as_ref().map(|extension| &extension.backlog);
    let task = extension.as_ref().and_then(|it| it.task.describe());
    let is_actor = |&id: &ActorId| !core.owns(id) || core.slots().actor(id).is_some();
    ActorInfo {
        own_name: core.own_name(slot),
        parent: core.slots().parent_of(slot).filter(is_actor),
        waiting: Some(queued + backlog.map_or(0, |backlog| backlog.len())),
        postponed: backlog.map_or(0, |backlog| backlog.postponed_len()),
        restarts: restarts(core, slot),
        event: task.and_then(|(_, info)| info.event()),
        busy_for: task.map(|(began, _)| now.since(began)),
        ..ActorInfo::new(core.slots().id_of(slot), slot.vtable().name(), core.index())
    }
}
