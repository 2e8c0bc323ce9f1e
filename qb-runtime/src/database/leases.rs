//! A cluster's rows: its hosts with their leases, its shards with their epochs, and its stragglers.
//!
//! A shard is free when its host has no row. A host's row is deleted only when its lease has ended by the database's clock,
//! or by itself, and its id is never used again. A *straggler* is a key that was busy when its shard moved. Its row is made
//! as the shard is freed, and keeps the key with its old host and epoch until it is deleted.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::error::StoreError;
use super::handle::Store;
use super::session::Client;
use crate::entity::Key;

pub type HostId = i64;

#[derive(Clone, PartialEq)]
pub struct HostRow {
    pub id: HostId,
    pub process: Arc<str>,
    pub is_leaving: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct ShardRow {
    pub epoch: i64,
    pub host: Option<HostId>,
}

#[derive(Clone, PartialEq)]
pub struct StragglerRow {
    pub key: Key,
    pub epoch: i64,
    pub host: HostId,
}

/// The rows of one name of entities, at one moment.
#[derive(Clone, Default, PartialEq)]
pub struct Owners {
    /// Oldest first.
    pub hosts: Vec<HostRow>,
    pub shards: Vec<ShardRow>,
    pub stragglers: Vec<StragglerRow>,
}

impl Owners {
    pub fn host(&self, id: HostId) -> Option<&HostRow> {
        let place = self.hosts.binary_search_by_key(&id, |host| host.id);
        Some(&self.hosts[place.ok()?])
    }

    pub fn host_of(&self, shard: usize) -> Option<&HostRow> {
        self.host(self.shards[shard].host?)
    }
}

/// A change of one shard's row. It raises the epoch, and does nothing if the row has another.
#[derive(Clone)]
pub struct Move {
    pub entities: Arc<str>,
    pub shard: usize,
    pub epoch: i64,
    /// The host that takes it or frees it.
    pub host: HostId,
    /// Of a shard that is freed.
    pub stragglers: Vec<Key>,
}

/// All that a process has to say and to ask, for any number of names. Each part may be applied although the call fails,
/// even much later.
#[derive(Clone, Default)]
pub struct Round {
    pub process: Arc<str>,
    pub lease: Duration,
    pub is_leaving: bool,
    /// Renews the process's row for each of these names, or makes one. Then deletes the rows of hosts that are overdue, and
    /// the stragglers that have no host.
    pub hosted: Vec<Arc<str>>,
    /// Deletes all the process's rows.
    pub has_left: bool,
    pub freed: Vec<Move>,
    pub taken: Vec<Move>,
    /// Stragglers to delete, each with its name and its epoch.
    pub finished: Vec<(Arc<str>, Key, i64)>,
    /// The names to read afterwards.
    pub names: Vec<Arc<str>>,
}

impl Round {
    pub fn has_moves(&self) -> bool {
        !(self.freed.is_empty() && self.taken.is_empty() && self.finished.is_empty())
    }
}

pub struct View {
    /// For each of the round's names.
    pub owners: Vec<Owners>,
    /// Each process with a lease, oldest first: how many shards it has, and whether it is leaving.
    pub members: Vec<(String, usize, bool)>,
}

/// One cluster's. Its calls block.
pub trait Leases: Send {
    /// Returns how many shards it has, which is `shards` only if it is new.
    fn create_cluster(&mut self, shards: usize) -> Result<usize, StoreError>;

    /// It takes one round trip, and holds no lock afterwards, so a process that is paused holds nobody up.
    fn exchange(&mut self, round: &Round) -> Result<View, StoreError>;
}

impl Store {
    pub(crate) fn leases(&self, cluster: &str) -> Result<Box<dyn Leases>, StoreError> {
        self.with_backend(|backend| backend.leases(cluster))
    }

    /// Tells `client` of the events that are stored here for entities which do not run here.
    pub(crate) fn listen(&self, entities: Arc<str>, client: Weak<dyn Client>) {
        self.0.listeners.lock().insert(entities, client);
    }
}
