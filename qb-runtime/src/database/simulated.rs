//! The database of a simulated cluster: the memory store, with a cluster's tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::StoreError;
use super::handle::Store;
use super::leases::{HostId, HostRow, Leases, Move, Owners, Round, ShardRow, StragglerRow, View};
use super::memory::Memory;
use super::write::Write;
use crate::sys::{Clock, Time};

#[derive(Default)]
pub struct ClusterTables {
    /// `None` outside a cluster.
    shards: Option<usize>,
    owners: BTreeMap<Arc<str>, Owners>,
    lease_ends: BTreeMap<HostId, Time>,
    last_host: HostId,
}

impl ClusterTables {
    pub fn create_shards(&mut self, entities: &str) {
        let shards = vec![ShardRow::default(); self.shards.unwrap_or(0)];
        self.owners.entry(entities.into()).or_insert(Owners {
            shards,
            ..Owners::default()
        });
    }

    /// Whether the write's key has moved since it was made.
    pub fn is_outdated(&self, write: &Write) -> bool {
        write.fence.is_some_and(|fence| {
            let owners = &self.owners[&write.entity.entities];
            let is_own =
                |row: &StragglerRow| row.key == write.entity.key && row.epoch == fence.epoch;
            owners.shards[fence.shard as usize].epoch != fence.epoch
                && !owners.stragglers.iter().any(is_own)
        })
    }

    fn of(&mut self, entities: &str) -> &mut Owners {
        self.owners
            .get_mut(entities)
            .expect("a host has made its shards")
    }

    fn renew(&mut self, entities: &str, round: &Round, now: Time) {
        let Self {
            owners,
            lease_ends,
            last_host,
            ..
        } = self;
        let Owners {
            hosts, stragglers, ..
        } = owners
            .get_mut(entities)
            .expect("a host has made its shards");
        let place = hosts
            .iter()
            .position(|host| host.process == round.process)
            .unwrap_or_else(|| {
                *last_host += 1;
                hosts.push(HostRow {
                    id: *last_host,
                    process: round.process.clone(),
                    is_leaving: false,
                });
                hosts.len() - 1
            });
        hosts[place].is_leaving = round.is_leaving;
        lease_ends.insert(hosts[place].id, now.after(round.lease));
        hosts.retain(|host| lease_ends[&host.id] >= now);
        stragglers.retain(|row| hosts.iter().any(|host| host.id == row.host));
    }

    fn assign(&mut self, change: &Move, to: Option<HostId>) {
        let owners = self.of(&change.entities);
        if owners.shards[change.shard].epoch == change.epoch {
            owners.shards[change.shard] = ShardRow {
                epoch: change.epoch + 1,
                host: to,
            };
            for key in &change.stragglers {
                assert!(
                    owners.stragglers.iter().all(|row| row.key != *key),
                    "two hosts have served {key:?}"
                );
                owners.stragglers.push(StragglerRow {
                    key: key.clone(),
                    epoch: change.epoch,
                    host: change.host,
                });
            }
        }
    }

    fn members(&self, now: Time) -> Vec<(String, usize, bool)> {
        let mut rows = Vec::new();
        for owners in self.owners.values() {
            let count = |id| {
                owners
                    .shards
                    .iter()
                    .filter(|shard| shard.host == Some(id))
                    .count()
            };
            let live = owners
                .hosts
                .iter()
                .filter(|host| self.lease_ends[&host.id] >= now);
            rows.extend(live.map(|host| (host, count(host.id))));
        }
        rows.sort_by_key(|(host, _)| host.id);
        let mut members = Vec::<(String, usize, bool)>::new();
        for (host, shards) in rows {
            match members.iter_mut().find(|member| *member.0 == *host.process) {
                Some(member) => {
                    (member.1, member.2) = (member.1 + shards, member.2 | host.is_leaving)
                }
                None => members.push((host.process.to_string(), shards, host.is_leaving)),
            }
        }
        members
    }
}

#[derive(Clone, Default)]
pub struct SimulatedDatabase(Arc<Mutex<Memory>>);

impl SimulatedDatabase {
    /// What one process gets by connecting.
    pub fn connect(&self) -> Store {
        Store::sharing("of a simulated cluster".to_owned(), self.0.clone())
    }

    /// `clock` is the database's own.
    pub fn leases(&self, clock: Clock) -> SimulatedLeases {
        SimulatedLeases {
            database: self.clone(),
            clock,
        }
    }
}

#[derive(Clone)]
pub struct SimulatedLeases {
    database: SimulatedDatabase,
    clock: Clock,
}

impl Leases for SimulatedLeases {
    fn create_cluster(&mut self, shards: usize) -> Result<usize, StoreError> {
        Ok(*self.database.0.lock().cluster.shards.get_or_insert(shards))
    }

    fn exchange(&mut self, round: &Round) -> Result<View, StoreError> {
        let (tables, now) = (&mut self.database.0.lock().cluster, self.clock.now());
        for entities in &round.hosted {
            tables.renew(entities, round, now);
        }
        for owners in tables.owners.values_mut().filter(|_| round.has_left) {
            owners.hosts.retain(|host| host.process != round.process);
        }
        round
            .freed
            .iter()
            .for_each(|change| tables.assign(change, None));
        round
            .taken
            .iter()
            .for_each(|change| tables.assign(change, Some(change.host)));
        for (entities, key, epoch) in &round.finished {
            tables
                .of(entities)
                .stragglers
                .retain(|row| (&row.key, row.epoch) != (key, *epoch));
        }
        let read = |name| tables.owners.get(name).cloned().unwrap_or_default();
        Ok(View {
            owners: round.names.iter().map(read).collect(),
            members: tables.members(now),
        })
    }
}
