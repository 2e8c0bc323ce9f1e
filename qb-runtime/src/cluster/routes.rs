//! Where the events of each shard go, as the keeper last read it. It may be out of date, so hosts check what they get.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Subject;

use super::node::Node;
use super::wire;
use crate::store::Owners;

/// The last replies of a host that has left may come after the news of that.
const LAST_REPLIES: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub struct Route {
    pub host: Arc<str>,
    pub subject: Subject,
}

#[derive(Default)]
pub struct Routes {
    owners: Owners,
    by_shard: Vec<Option<Route>>,
    last_seen: HashMap<Arc<str>, Instant>,
}

impl Routes {
    /// Returns whether an owner has changed.
    pub fn update(&mut self, node: &Node, entities: &str, owners: &Owners) -> bool {
        let now = Instant::now();
        self.last_seen.retain(|_, seen| now - *seen < LAST_REPLIES);
        self.last_seen
            .extend(owners.hosts.iter().map(|host| (host.process.clone(), now)));
        if self.owners == *owners {
            return false;
        }
        let route = |shard: usize| {
            let host = owners.host_of(shard)?.process.clone();
            let prefix = wire::host_prefix(&node.cluster, &host, entities);
            let subject = wire::shard_subject(&prefix, shard, owners.shards[shard].epoch);
            Some(Route { host, subject })
        };
        self.by_shard = (0..owners.shards.len()).map(route).collect();
        self.owners = owners.clone();
        true
    }

    pub fn of(&self, shard: usize) -> Option<&Route> {
        self.by_shard.get(shard)?.as_ref()
    }

    /// Whether the host has left or lost its lease, and nothing more is to be expected of it.
    pub fn is_gone(&self, host: &str) -> bool {
        !self.last_seen.contains_key(host)
    }

    pub fn has_staying_host(&self) -> bool {
        self.owners.hosts.iter().any(|host| !host.is_leaving)
    }
}
