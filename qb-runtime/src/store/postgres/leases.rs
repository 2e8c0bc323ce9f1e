//! A cluster's rows: its hosts with their leases, and its shards with their epochs.
//!
//! Each call is one statement outside any transaction, so a process that is paused holds no lock here. A shard is free
//! when its host has no row. A host's row is deleted only when its lease has ended by the server's clock, or by itself,
//! and its id is never used again. A renewal and a deletion meet at the row's lock, so only one of them succeeds.

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Row;

use super::failure::Failure;
use super::link::Link;
use super::rights;
use crate::store::error::StoreError;

pub type HostId = i64;

#[derive(Clone, PartialEq)]
pub struct HostRow {
    pub id: HostId,
    pub process: Arc<str>,
    pub is_leaving: bool,
    pub is_overdue: bool,
}

#[derive(Clone, PartialEq)]
pub struct ShardRow {
    pub epoch: i64,
    host: Option<HostId>,
}

/// The hosts and the shards of one name of entities, at one moment.
#[derive(Clone, Default, PartialEq)]
pub struct Owners {
    /// Oldest first.
    pub hosts: Vec<HostRow>,
    pub shards: Vec<ShardRow>,
}

impl Owners {
    pub fn host_of(&self, shard: usize) -> Option<&HostRow> {
        let place = self
            .hosts
            .binary_search_by_key(&self.shards[shard].host?, |host| host.id);
        Some(&self.hosts[place.ok()?])
    }

    fn read(row: &Row) -> Result<Self, Failure> {
        let (ids, processes): (Vec<HostId>, Vec<&str>) = (row.try_get(0)?, row.try_get(1)?);
        let (leaving, overdue): (Vec<bool>, Vec<bool>) = (row.try_get(2)?, row.try_get(3)?);
        let (epochs, hosts): (Vec<i64>, Vec<Option<HostId>>) = (row.try_get(4)?, row.try_get(5)?);
        let host = |place: usize| HostRow {
            id: ids[place],
            process: processes[place].into(),
            is_leaving: leaving[place],
            is_overdue: overdue[place],
        };
        Ok(Self {
            hosts: (0..ids.len()).map(host).collect(),
            shards: epochs
                .into_iter()
                .zip(hosts)
                .map(|(epoch, host)| ShardRow { epoch, host })
                .collect(),
        })
    }
}

/// Its calls block.
pub struct Leases {
    pub(super) link: Link,
    pub(super) cluster: Arc<str>,
}

impl Leases {
    /// Returns how many shards it has, which is `shards` only if it is new.
    pub fn create_cluster(&mut self, shards: usize) -> Result<usize, StoreError> {
        let create = "INSERT INTO qb_clusters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING shards";
        let cluster = self.cluster.clone();
        self.link.call(async move |connection, _| {
            Ok(connection
                .value::<i32>(create, &[&&*cluster, &(shards as i32)])
                .await? as usize)
        })
    }

    pub fn create_shards(&mut self, entities: &str) -> Result<(), StoreError> {
        let create = "INSERT INTO qb_shards SELECT $2, generate_series(0, shards - 1), name, 0 FROM qb_clusters
            WHERE name = $1 AND NOT EXISTS (SELECT FROM qb_shards WHERE entities = $2) ON CONFLICT DO NOTHING";
        let find = "SELECT cluster FROM qb_shards WHERE entities = $1 AND shard = 0";
        let (cluster, entities) = (self.cluster.clone(), entities.to_owned());
        self.link.call(async move |connection, _| {
            rights::check(connection, rights::FOR_A_HOST).await?;
            connection.query(create, &[&&*cluster, &entities]).await?;
            let found: String = connection.value(find, &[&entities]).await?;
            if *found != *cluster {
                return Err(Failure::Refused(format!("has the entities {entities:?} in the cluster {found:?}: join that, or give them another name")));
            }
            Ok(())
        })
    }

    pub fn enter(
        &mut self,
        entities: &str,
        process: &str,
        lease: Duration,
        is_leaving: bool,
    ) -> Result<HostId, StoreError> {
        // A row from a try whose answer was lost would be given a share, and never take it.
        let enter = "WITH earlier AS (DELETE FROM qb_hosts WHERE entities = $2 AND process = $3)
            INSERT INTO qb_hosts (cluster, entities, process, expires, is_leaving)
            VALUES ($1, $2, $3, clock_timestamp() + make_interval(secs => $4), $5) RETURNING id";
        let (cluster, entities, process) = (
            self.cluster.clone(),
            entities.to_owned(),
            process.to_owned(),
        );
        self.link.call(async move |connection, _| {
            connection
                .value(
                    enter,
                    &[
                        &&*cluster,
                        &entities,
                        &process,
                        &lease.as_secs_f64(),
                        &is_leaving,
                    ],
                )
                .await
        })
    }

    /// Returns `false` if the host has been expelled.
    pub fn renew(
        &mut self,
        host: HostId,
        lease: Duration,
        is_leaving: bool,
    ) -> Result<bool, StoreError> {
        let renew = "UPDATE qb_hosts SET expires = clock_timestamp() + make_interval(secs => $2), is_leaving = $3 WHERE id = $1 RETURNING id";
        self.link.call(async move |connection, _| {
            Ok(!connection
                .query(renew, &[&host, &lease.as_secs_f64(), &is_leaving])
                .await?
                .is_empty())
        })
    }

    pub fn leave(&mut self, host: HostId) -> Result<(), StoreError> {
        self.link.call(async move |connection, _| {
            connection
                .query("DELETE FROM qb_hosts WHERE id = $1", &[&host])
                .await
                .map(drop)
        })
    }

    pub fn expel_overdue(&mut self, entities: &str) -> Result<(), StoreError> {
        let entities = entities.to_owned();
        self.link.call(async move |connection, _| {
            connection
                .query(super::fence::EXPEL_OVERDUE, &[&entities])
                .await
                .map(drop)
        })
    }

    pub fn owners(&mut self, entities: &str) -> Result<Owners, StoreError> {
        let read = "SELECT * FROM
            (SELECT coalesce(array_agg(id), '{}') a, coalesce(array_agg(process), '{}') b, coalesce(array_agg(is_leaving), '{}') c,
                coalesce(array_agg(expires < clock_timestamp()), '{}') d
            FROM (SELECT * FROM qb_hosts WHERE cluster = $1 AND entities = $2 ORDER BY id) sorted) hosts,
            (SELECT coalesce(array_agg(epoch), '{}') e, coalesce(array_agg(host), '{}') f
            FROM (SELECT * FROM qb_shards WHERE cluster = $1 AND entities = $2 ORDER BY shard) sorted) shards";
        let (cluster, entities) = (self.cluster.clone(), entities.to_owned());
        self.link.call(async move |connection, _| {
            Owners::read(&connection.query(read, &[&&*cluster, &entities]).await?[0])
        })
    }

    /// Gives the shards that still have these epochs to `host`, or frees them. Returns those, with their new epochs.
    ///
    /// It leaves out a shard whose row a commit has locked, since waiting for that could cost this process its own lease.
    pub fn assign(
        &mut self,
        entities: &str,
        shards: &[(usize, i64)],
        host: Option<HostId>,
    ) -> Result<Vec<(usize, i64)>, StoreError> {
        let assign = "UPDATE qb_shards SET epoch = epoch + 1, host = $4 WHERE entities = $1 AND shard = ANY (ARRAY(
            SELECT s.shard FROM unnest($2::integer[], $3::bigint[]) w (shard, epoch),
            LATERAL (SELECT shard FROM qb_shards WHERE (entities, shard, epoch) = ($1, w.shard, w.epoch) FOR UPDATE SKIP LOCKED) s))
            RETURNING shard, epoch";
        let (shards, epochs): (Vec<_>, Vec<_>) = shards
            .iter()
            .map(|&(shard, epoch)| (shard as i32, epoch))
            .unzip();
        let entities = entities.to_owned();
        self.link.call(async move |connection, _| {
            let rows = connection
                .query(assign, &[&entities, &shards, &epochs, &host])
                .await?;
            rows.iter()
                .map(|row| Ok((row.try_get::<_, i32>(0)? as usize, row.try_get(1)?)))
                .collect()
        })
    }

    /// Each process with a lease, how many shards it has, and whether it is leaving.
    pub fn members(&mut self) -> Result<Vec<(String, usize, bool)>, StoreError> {
        let read = "SELECT process, sum((SELECT count(*) FROM qb_shards s WHERE s.entities = h.entities AND s.host = h.id))::bigint, bool_or(is_leaving)
            FROM qb_hosts h WHERE cluster = $1 AND expires >= clock_timestamp() GROUP BY process ORDER BY min(id)";
        let cluster = self.cluster.clone();
        self.link.call(async move |connection, _| {
            let rows = connection.query(read, &[&&*cluster]).await?;
            rows.iter()
                .map(|row| {
                    Ok((
                        row.try_get(0)?,
                        row.try_get::<_, i64>(1)? as usize,
                        row.try_get(2)?,
                    ))
                })
                .collect()
        })
    }
}
