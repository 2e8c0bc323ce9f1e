use std::sync::Arc;
use std::time::Duration;

use super::actor_info::ActorInfo;
use super::durable::{ClusterInfo, StoreInfo};
use crate::outcome::ActorId;

/// What an engine was doing, from [`inspect`](crate::EngineHandle::inspect). `Display` shows it as a table.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) cores: Vec<CoreInfo>,
    pub(super) types: Vec<TypeInfo>,
    pub(super) actors: Vec<ActorInfo>,
    pub(super) related: Vec<ActorInfo>,
    pub(super) cycles: Vec<Vec<ActorId>>,
    pub(super) failures: Vec<Incident>,
    pub(super) dead_letters: Vec<Incident>,
    pub(super) stores: Vec<StoreInfo>,
    pub(super) clusters: Vec<ClusterInfo>,
}

impl Snapshot {
    /// Every core, by index.
    pub fn cores(&self) -> &[CoreInfo] {
        &self.cores
    }

    /// Every type of actor that lives or has failed, those with most waiting first.
    pub fn types(&self) -> &[TypeInfo] {
        &self.types
    }

    /// The 100 actors that have most waiting or have been busy longest, in that order, after any that block a core.
    /// Some places are kept for those that use most CPU, restart most, or await each other.
    pub fn actors(&self) -> &[ActorInfo] {
        &self.actors
    }

    /// One of [`actors`](Self::actors), or one of a few hundred more that are parents, are awaited or are in a cycle.
    pub fn actor(&self, id: ActorId) -> Option<&ActorInfo> {
        let mut all = self.actors.iter().chain(&self.related);
        all.find(|actor| actor.id == id)
    }

    /// Up to 10 cycles of actors, in which each one's async handler awaits the next.
    pub fn cycles(&self) -> &[Vec<ActorId>] {
        &self.cycles
    }

    /// The latest 20 failures, newest first.
    pub fn failures(&self) -> &[Incident] {
        &self.failures
    }

    /// The latest 20 dead letters, newest first. As in the log, a core notes at most 10 a second.
    pub fn dead_letters(&self) -> &[Incident] {
        &self.dead_letters
    }

    /// The stores of its durable entities, with the events and the runs that wait there.
    pub fn stores(&self) -> &[StoreInfo] {
        &self.stores
    }

    /// The clusters that it has joined, with their hosts.
    pub fn clusters(&self) -> &[ClusterInfo] {
        &self.clusters
    }
}

/// One core in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct CoreInfo {
    pub(super) index: usize,
    pub(super) load: f64,
    pub(super) waiting: Option<usize>,
    pub(super) is_blocked: bool,
    pub(super) blocked_by: Option<ActorId>,
    pub(super) has_failed: bool,
}

impl CoreInfo {
    /// The core's index.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The share of the sampled time, from 0 to 1, that it spent in actors. It is 0 in the simulator.
    pub fn load(&self) -> f64 {
        self.load
    }

    /// The events that wait for its actors, or `None` if it could not count them.
    pub fn waiting(&self) -> Option<usize> {
        self.waiting
    }

    /// Whether one handler has kept it for 100 ms or more.
    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    /// The actor that blocks it, which is among [`Snapshot::actors`].
    pub fn blocked_by(&self) -> Option<ActorId> {
        self.blocked_by
    }

    /// Whether a panic has stopped it.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }
}

/// All the actors of one type in a [`Snapshot`]. Of a blocked core, only the actor that blocks it is counted.
#[derive(Clone, Debug)]
pub struct TypeInfo {
    pub(super) name: Box<str>,
    pub(super) actors: usize,
    pub(super) waiting: usize,
    pub(super) failures: u64,
    pub(super) cpu_share: f64,
}

impl TypeInfo {
    /// The `name` in the `#[actor]` attribute, or else the name of the type.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many are alive.
    pub fn actors(&self) -> usize {
        self.actors
    }

    /// The events that wait for them.
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// How often one has failed since the engine started.
    pub fn failures(&self) -> u64 {
        self.failures
    }

    /// Their share, from 0 to 1, of the time that the cores spent in actors while they were sampled.
    pub fn cpu_share(&self) -> f64 {
        self.cpu_share
    }
}

/// A failure or a dead letter in a [`Snapshot`]. Repeats with the same actor and event are one incident.
#[derive(Clone, Debug)]
pub struct Incident {
    pub(super) actor: ActorId,
    pub(super) name: Option<Arc<str>>,
    pub(super) event: Option<Box<str>>,
    pub(super) cause: String,
    pub(super) age: Duration,
    pub(super) times: u64,
}

impl Incident {
    /// The actor that failed, or that the event was sent to.
    pub fn actor(&self) -> ActorId {
        self.actor
    }

    /// What logs call that actor. It may be unknown for one that had ended.
    pub fn actor_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The type name of the event. `None` for a failure in a hook.
    pub fn event(&self) -> Option<&str> {
        self.event.as_deref()
    }

    /// The last failure's message, or the last dead letter's reason.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// How long before the snapshot it last happened.
    pub fn age(&self) -> Duration {
        self.age
    }

    /// How often it was noted.
    pub fn times(&self) -> u64 {
        self.times
    }
}
