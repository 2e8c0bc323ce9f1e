//! The names of one engine's actors: those by which they can be looked up, and those that errors call them by.

use std::any::TypeId;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::outcome::ActorId;

/// An ask to an actor that has ended fails after its end, so the labels of this many such actors are kept.
const ENDED_LABELS: usize = 1024;

#[derive(Default)]
pub struct Registry {
    /// These are constants of the program, so there are few.
    claims: RwLock<FxHashMap<&'static str, (ActorId, TypeId)>>,
    labels: RwLock<Labels>,
}

#[derive(Default)]
struct Labels {
    all: FxHashMap<ActorId, Arc<str>>,
    /// Oldest first.
    ended: VecDeque<ActorId>,
}

/// Is dropped when its actor has ended.
pub struct LabelGuard(Arc<Registry>, ActorId);

impl Drop for LabelGuard {
    fn drop(&mut self) {
        let labels = &mut *self.0.labels.write();
        if labels.ended.len() == ENDED_LABELS
            && let Some(oldest) = labels.ended.pop_front()
        {
            labels.all.remove(&oldest);
            if labels.all.capacity() > 8 * labels.all.len() {
                labels.all.shrink_to_fit();
            }
        }
        labels.ended.push_back(self.1);
    }
}

impl Registry {
    /// Says what errors call the actor. There is a guard unless it had a label before.
    pub fn set_label(self: &Arc<Self>, actor: ActorId, label: Arc<str>) -> Option<LabelGuard> {
        let earlier = self.labels.write().all.insert(actor, label);
        earlier.is_none().then(|| LabelGuard(self.clone(), actor))
    }

    /// For an entry that lasts as long as the engine.
    pub fn set_lasting_label(&self, entry: ActorId, label: Arc<str>) {
        self.labels.write().all.insert(entry, label);
    }

    pub fn label(&self, actor: ActorId) -> Option<Arc<str>> {
        self.labels.read().all.get(&actor).cloned()
    }

    /// The error is the other actor that has the name.
    pub fn claim(&self, name: &'static str, actor: ActorId, of: TypeId) -> Result<(), ActorId> {
        match self.claims.write().entry(name) {
            Entry::Occupied(held) if held.get().0 != actor => return Err(held.get().0),
            entry => entry.or_insert((actor, of)),
        };
        Ok(())
    }

    pub fn find(&self, name: &str, of: TypeId) -> Option<ActorId> {
        let (actor, its_type) = *self.claims.read().get(name)?;
        (its_type == of).then_some(actor)
    }

    pub fn release(&self, actor: ActorId) {
        self.claims.write().retain(|_, held| held.0 != actor);
    }
}
