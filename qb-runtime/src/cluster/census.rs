//! Has every core end the entities of some shards, and say which of those shards still have any.

use std::sync::Arc;

use parking_lot::Mutex;

use super::node::Node;
use crate::durable::DurableStorage;
use crate::entity::Directory;
use crate::outcome::{ActorId, Exit};
use crate::scheduler::{Core, Deferred, run_on_live_core_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Keep,
    /// Those that are idle go to sleep, which waits for their commits.
    Sleep,
    Evict,
}

pub struct Census(Arc<Count>);

/// Both are by shard.
pub struct Count {
    pub orders: Vec<Order>,
    pub is_occupied: Mutex<Vec<bool>>,
}

impl Census {
    /// The shards must be closed already, so that one which a core finds empty stays so.
    pub fn begin(node: &Arc<Node>, directories: &[ActorId], orders: Vec<Order>) -> Self {
        let count = Arc::new(Count {
            is_occupied: Mutex::new(vec![false; orders.len()]),
            orders,
        });
        for &directory in directories {
            let (node, count) = (node.clone(), count.clone());
            run_on_live_core_of(directory, move |core| count.add(core, &node, directory));
        }
        Self(count)
    }

    /// Gives itself back until every core has answered.
    pub fn finish(self) -> Result<Count, Self> {
        Arc::try_unwrap(self.0).map_err(Self)
    }
}

impl Count {
    fn add(&self, core: &Core, node: &Node, directory: ActorId) {
        let Some(directory) = Directory::at(core, directory) else {
            return;
        };
        let concerned = || {
            directory.select(|key, actor| {
                let shard = node.shard_of(key);
                (self.orders[shard] != Order::Keep).then_some((shard, actor))
            })
        };
        for (shard, actor) in concerned() {
            core.run_turn_of_nobody(|| {
                match (self.orders[shard], directory.storage::<DurableStorage>()) {
                    (Order::Evict, Some(storage)) => storage.evict(core, actor),
                    _ => core.if_idle(actor, move |core| {
                        core.defer(Deferred::End(actor, Exit::Stopped))
                    }),
                }
            });
        }
        let (left, mut is_occupied) = (concerned(), self.is_occupied.lock());
        for (shard, _) in left {
            is_occupied[shard] = true;
        }
    }
}
