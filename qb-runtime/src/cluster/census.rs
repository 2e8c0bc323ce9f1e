//! Has every core move its entities of some shards and keys towards their end, and say which are left.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::node::Name;
use crate::durable::{DurableStorage, Need};
use crate::entity::{Directory, Key};
use crate::outcome::ActorId;
use crate::scheduler::{Core, run_on_live_core_of};

pub struct Census(Arc<Count>);

pub struct Count {
    /// Which shards it covers.
    pub shards: Vec<bool>,
    /// Each with whether it was closed.
    pub stragglers: Vec<(Key, bool)>,
    pub left: Mutex<BTreeMap<Key, Need>>,
}

impl Census {
    /// A shard or a key that is closed already, and that a core finds empty, stays so.
    pub fn begin(
        name: &Arc<Name>,
        directories: &[ActorId],
        shards: Vec<bool>,
        stragglers: Vec<(Key, bool)>,
    ) -> Self {
        let count = Arc::new(Count {
            shards,
            stragglers,
            left: Mutex::default(),
        });
        for &directory in directories {
            let (name, count) = (name.clone(), count.clone());
            run_on_live_core_of(directory, move |core| count.add(core, &name, directory));
        }
        Self(count)
    }

    /// Gives itself back until every core has answered.
    pub fn finish(self) -> Result<Count, Self> {
        Arc::try_unwrap(self.0).map_err(Self)
    }
}

impl Count {
    fn add(&self, core: &Core, name: &Name, directory: ActorId) {
        let Some(directory) = Directory::at(core, directory) else {
            return;
        };
        let Some(storage) = directory.storage::<DurableStorage>() else {
            return;
        };
        let mut keys = Vec::from_iter(self.stragglers.iter().map(|(key, _)| key.clone()));
        if self.shards.contains(&true) {
            // A shard may have been opened again while this core was busy.
            let is_covered = |key: &Key| {
                self.shards[name.node.shard_of(key)] && !name.holdings.tenure(key).is_open
            };
            keys.extend(directory.select(|key, _| is_covered(key).then(|| key.clone())));
            // The table's order differs from run to run.
            keys.sort_unstable();
            keys.dedup();
        }
        for key in keys {
            let Some(actor) = directory.find(&key) else {
                continue;
            };
            let mut need = Need::Quiet;
            core.run_turn_of_nobody(|| match name.holdings.tenure(&key).is_held() {
                true => need = storage.hand_over(core, actor, &key),
                false => storage.evict(core, actor, &key),
            });
            if directory.find(&key).is_some() {
                self.left.lock().insert(key, need);
            }
        }
    }
}
