//! What the console writes and qb-top reads, as docs/observing.md describes it. `T` is text, which a reader may escape.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use super::durable::{ClusterInfo, StoreInfo};

/// It rises only when a field goes or changes its meaning.
pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot<T> {
    pub version: u32,
    pub pid: u32,
    pub uptime_seconds: f64,
    pub cores: Vec<Core<T>>,
    pub types: Vec<Type<T>>,
    pub actors: Vec<Actor<T>>,
    pub related: Vec<Actor<T>>,
    pub cycles: Vec<Vec<T>>,
    pub failures: Vec<Incident<T>>,
    pub dead_letters: Vec<Incident<T>>,
    #[serde(default = "Vec::new")]
    pub stores: Vec<StoreInfo<T>>,
    #[serde(default = "Vec::new")]
    pub clusters: Vec<ClusterInfo<T>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Core<T> {
    pub index: usize,
    pub load: f64,
    pub waiting: Option<u64>,
    pub is_blocked: bool,
    pub blocked_by: Option<T>,
    pub has_failed: bool,
    pub actors: u64,
    pub handled: u64,
    pub dead_letters: u64,
    pub restarts: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Type<T> {
    pub name: T,
    pub actors: u64,
    pub waiting: u64,
    pub failures: u64,
    pub cpu_share: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Actor<T> {
    pub id: T,
    pub name: T,
    pub actor_type: T,
    pub core: usize,
    pub parent: Option<T>,
    pub waiting: Option<u64>,
    pub postponed: u64,
    pub restarts: u64,
    pub event: Option<T>,
    pub busy_seconds: Option<f64>,
    pub waits_for: Option<T>,
    pub cpu_share: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Incident<T> {
    pub actor: T,
    pub actor_name: Option<T>,
    pub event: Option<T>,
    pub cause: T,
    pub age_seconds: f64,
    pub times: u64,
}

impl<T: PartialEq> Snapshot<T> {
    pub fn all_actors(&self) -> impl Iterator<Item = &Actor<T>> {
        self.actors.iter().chain(&self.related)
    }

    pub fn actor(&self, id: &T) -> Option<&Actor<T>> {
        self.all_actors().find(|actor| actor.id == *id)
    }

    /// The id stands in for an actor that the snapshot does not describe.
    pub fn name_of<'a>(&'a self, id: &'a T) -> &'a T {
        self.actor(id).map_or(id, |actor| &actor.name)
    }

    /// From a share of the time spent in actors to a share of one core, as `top` counts.
    pub fn cpu(&self, share: f64) -> f64 {
        share * self.cores.iter().map(|core| core.load).sum::<f64>()
    }

    pub fn total(&self, of_core: impl Fn(&Core<T>) -> u64) -> u64 {
        self.cores.iter().map(of_core).fold(0, u64::saturating_add)
    }
}

impl<T> Incident<T> {
    pub fn name(&self) -> &T {
        self.actor_name.as_ref().unwrap_or(&self.actor)
    }
}
