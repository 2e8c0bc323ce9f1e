//! Where the events of each key go, as the keeper last read it. It may be out of date, so hosts check what they get.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::database::leases::{HostId, Owners};
use crate::database::shard_of;
use crate::entity::Key;

#[derive(Default)]
pub struct Routes {
    owners: Owners,
    stragglers: BTreeMap<Key, HostId>,
}

impl Routes {
    pub fn new(owners: Owners) -> Self {
        let stragglers = owners
            .stragglers
            .iter()
            .map(|row| (row.key.clone(), row.host))
            .collect();
        Self { owners, stragglers }
    }

    pub fn owners(&self) -> &Owners {
        &self.owners
    }

    /// The process that has the key.
    pub fn of(&self, key: &Key) -> Option<&Arc<str>> {
        let host = match self.stragglers.get(key) {
            Some(&host) => self.owners.host(host),
            None => self
                .owners
                .host_of((shard_of(key) as usize).checked_rem(self.owners.shards.len())?),
        };
        Some(&host?.process)
    }

    pub fn has_host(&self, process: &str) -> bool {
        self.owners
            .hosts
            .iter()
            .any(|host| *host.process == *process)
    }

    pub fn has_staying_host(&self) -> bool {
        self.owners.hosts.iter().any(|host| !host.is_leaving)
    }
}
