//! One engine's entities, by their name and by the ids that lead to them.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::key::Key;
use super::set::EntitySet;
use crate::outcome::ActorId;
use crate::scheduler::Shared;

#[derive(Default)]
pub struct Registry(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    names: HashSet<Arc<str>>,
    by_directory: FxHashMap<ActorId, Weak<EntitySet>>,
    /// Each with its directory.
    proxies: FxHashMap<ActorId, (ActorId, Key)>,
}

impl Registry {
    pub fn of(engine: &Shared) -> Arc<Self> {
        engine.extension()
    }

    /// Returns `false` if the name is taken.
    pub(super) fn add(&self, set: &Arc<EntitySet>) -> bool {
        let mut tables = self.0.lock();
        let is_new = tables.names.insert(set.name.clone());
        if is_new {
            tables
                .by_directory
                .extend(set.directories.iter().map(|&id| (id, Arc::downgrade(set))));
        }
        is_new
    }

    pub(super) fn remove(&self, set: &EntitySet) {
        let mut tables = self.0.lock();
        tables.names.remove(&set.name);
        tables
            .by_directory
            .retain(|id, _| !set.directories.contains(id));
    }

    pub(super) fn add_proxy(&self, proxy: ActorId, directory: ActorId, key: Key) {
        self.0.lock().proxies.insert(proxy, (directory, key));
    }
}

#[cfg(feature = "store")]
impl Registry {
    pub fn set_of(&self, directory: ActorId) -> Option<Arc<EntitySet>> {
        self.0.lock().by_directory.get(&directory)?.upgrade()
    }

    /// The directory and the key that a proxy stands for.
    pub fn behind_proxy(&self, proxy: ActorId) -> Option<(ActorId, Key)> {
        self.0.lock().proxies.get(&proxy).cloned()
    }
}
