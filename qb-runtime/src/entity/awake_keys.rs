//! The keys of the entities that are awake, where another thread can read them to name one that blocks its core.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::key::Key;
use crate::outcome::ActorId;
use crate::scheduler::Shared;

/// One core's. It is written only when an entity wakes or ends.
#[derive(Default)]
pub struct AwakeKeys(Mutex<BySlot>);

#[derive(Default)]
struct BySlot {
    /// Each with its actor and its directory.
    keys: Vec<Option<(ActorId, ActorId, Key)>>,
    len: usize,
}

#[derive(Default)]
struct ByPort(Mutex<FxHashMap<usize, Arc<AwakeKeys>>>);

impl AwakeKeys {
    pub fn on_core_of(engine: &Shared, id: ActorId) -> Arc<Self> {
        let all = engine.extension::<ByPort>();
        all.0.lock().entry(id.port()).or_default().clone()
    }

    pub(super) fn insert(&self, actor: ActorId, directory: ActorId, key: Key) {
        let BySlot { keys, len } = &mut *self.0.lock();
        if keys.len() <= actor.slot() {
            keys.resize(actor.slot() + 1, None);
        }
        *len += usize::from(
            keys[actor.slot()]
                .replace((actor, directory, key))
                .is_none(),
        );
    }

    pub(super) fn remove(&self, actor: ActorId) {
        let BySlot { keys, len } = &mut *self.0.lock();
        *len -= usize::from(keys.get_mut(actor.slot()).and_then(Option::take).is_some());
        if *len == 0 && keys.len() > 64 {
            *keys = Vec::new();
        }
    }

    /// The directory and the key of an actor, if it is an entity that is awake.
    pub fn find(&self, actor: ActorId) -> Option<(ActorId, Key)> {
        let (found, directory, key) = self.0.lock().keys.get(actor.slot())?.clone()?;
        (found == actor).then_some((directory, key))
    }

    pub fn name_of(&self, engine: &Shared, actor: ActorId) -> Option<Arc<str>> {
        let (directory, key) = self.find(actor)?;
        Some(key.within(&engine.names.label(directory)?))
    }
}
