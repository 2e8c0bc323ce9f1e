//! The names by which one engine's actors can be looked up.

use std::any::TypeId;
use std::collections::hash_map::Entry;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::outcome::ActorId;

/// Names are constants of the program, so there are few.
#[derive(Default)]
pub struct Registry(RwLock<FxHashMap<&'static str, (ActorId, TypeId)>>);

impl Registry {
    /// The error is the other actor that has the name.
    pub fn claim(&self, name: &'static str, actor: ActorId, of: TypeId) -> Result<(), ActorId> {
        match self.0.write().entry(name) {
            Entry::Occupied(held) if held.get().0 != actor => return Err(held.get().0),
            entry => entry.or_insert((actor, of)),
        };
        Ok(())
    }

    pub fn find(&self, name: &str, of: TypeId) -> Option<ActorId> {
        let (actor, its_type) = *self.0.read().get(name)?;
        (its_type == of).then_some(actor)
    }

    pub fn release(&self, actor: ActorId) {
        self.0.write().retain(|_, held| held.0 != actor);
    }
}
