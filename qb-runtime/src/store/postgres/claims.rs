//! Keeps the entities of a name to one process, or to the hosts of a cluster.
//!
//! A claim is an advisory lock of the connection that commits, so no commit outlives it. `qb_entities.claimed_by` tells
//! a new connection whether somebody else has had the lock since the last one.

use std::collections::BTreeMap;

use tokio_postgres::error::SqlState;

use super::connection::Connection;
use super::failure::Failure;
use super::fence::EXPEL_OVERDUE;
use super::schema::{SHARDS, check_name};
use crate::entity::stable_hash;

// Advisory locks belong to the database, so the table's id keeps the stores in its schemas apart.
const LOCK: &str = "SELECT pg_advisory_lock($1 # 'qb_entities'::regclass::oid::bigint)";
const UNLOCK: &str = "SELECT pg_advisory_unlock($1 # 'qb_entities'::regclass::oid::bigint)";

const SHARE: &str = "SELECT pg_advisory_lock_shared($1 # 'qb_entities'::regclass::oid::bigint)";
const UNSHARE: &str = "SELECT pg_advisory_unlock_shared($1 # 'qb_entities'::regclass::oid::bigint)";

/// Whether this host has the rows with that `shard`.
pub type ScanFilter = Box<dyn Fn(i16) -> bool + Send>;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Held,
    /// For good: what this process has in memory may be out of date.
    Lost,
}

pub struct Claims {
    /// Tells this store from every other that is opened on the database.
    pub writer: i64,
    names: BTreeMap<String, Status>,
    /// The entities that it hosts in a cluster.
    shared: BTreeMap<String, ScanFilter>,
}

fn lock_of(entities: &str) -> i64 {
    stable_hash(entities.as_bytes()) as i64
}

/// It waits for `lock_timeout`, since the server takes a moment to notice that a process has ended.
pub async fn lock(connection: &Connection, entities: &str) -> Result<(), Failure> {
    lock_by(LOCK, connection, entities).await?;
    // A host that is cut off has lost its lock, but answers reads until its lease ends.
    connection.query(EXPEL_OVERDUE, &[&entities]).await?;
    if connection
        .value(
            "SELECT EXISTS (SELECT FROM qb_hosts WHERE entities = $1)",
            &[&entities],
        )
        .await?
    {
        unlock(connection, entities).await?;
        return Err(Failure::Refused(format!(
            "has hosts of a cluster for the entities {entities:?}: join that, or stop them and let their leases end"
        )));
    }
    Ok(())
}

async fn share(connection: &Connection, entities: &str) -> Result<(), Failure> {
    lock_by(SHARE, connection, entities).await?;
    let unsign =
        "UPDATE qb_entities SET claimed_by = NULL WHERE name = $1 AND claimed_by IS NOT NULL";
    connection.query(unsign, &[&entities]).await.map(drop)
}

async fn lock_by(
    statement: &'static str,
    connection: &Connection,
    entities: &str,
) -> Result<(), Failure> {
    check_name(entities)?;
    match connection.query(statement, &[&lock_of(entities)]).await {
        Err(failure) if failure.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            Err(Failure::Refused(format!(
                "has given the entities {entities:?} to another process, or another engine: stop that first, or use a `Cluster`"
            )))
        }
        other => other.map(drop),
    }
}

async fn unlock(connection: &Connection, entities: &str) -> Result<(), Failure> {
    connection
        .query(UNLOCK, &[&lock_of(entities)])
        .await
        .map(drop)
}

impl Claims {
    pub fn new(writer: i64) -> Self {
        Self {
            writer,
            names: BTreeMap::new(),
            shared: BTreeMap::new(),
        }
    }

    pub async fn take(&mut self, connection: &Connection, entities: &str) -> Result<(), Failure> {
        lock(connection, entities).await?;
        let sign = "INSERT INTO qb_entities VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET claimed_by = $2";
        if let Err(failure) = connection.query(sign, &[&entities, &self.writer]).await {
            unlock(connection, entities).await?;
            return Err(failure);
        }
        self.names.insert(entities.to_owned(), Status::Held);
        Ok(())
    }

    #[cfg(feature = "nats")]
    pub async fn share(
        &mut self,
        connection: &Connection,
        entities: &str,
        filter: ScanFilter,
    ) -> Result<(), Failure> {
        share(connection, entities).await?;
        self.shared.insert(entities.to_owned(), filter);
        Ok(())
    }

    /// `None` is all.
    pub fn shards_to_scan(&self, entities: &str) -> Option<Vec<i16>> {
        let filter = self.shared.get(entities)?;
        Some((0..SHARDS as i16).filter(|&shard| filter(shard)).collect())
    }

    pub async fn release(
        &mut self,
        connection: Option<&Connection>,
        entities: &str,
    ) -> Result<(), Failure> {
        if let (Some(_), Some(connection)) = (self.shared.remove(entities), connection) {
            connection.query(UNSHARE, &[&lock_of(entities)]).await?;
        }
        match (self.names.remove(entities), connection) {
            (Some(Status::Held), Some(connection)) => unlock(connection, entities).await,
            _ => Ok(()),
        }
    }

    /// Takes on a new connection what the last one held.
    pub async fn restore(&mut self, connection: &Connection) -> Result<(), Failure> {
        let find = "SELECT EXISTS (SELECT FROM qb_entities WHERE name = $1 AND claimed_by = $2)";
        for entities in self.shared.keys() {
            share(connection, entities).await?;
        }
        for (entities, status) in &mut self.names {
            let is_ours = async || {
                connection
                    .value::<bool>(find, &[entities, &self.writer])
                    .await
            };
            if *status == Status::Held && is_ours().await? {
                lock(connection, entities).await?;
                if is_ours().await? {
                    continue;
                }
                unlock(connection, entities).await?;
            }
            if std::mem::replace(status, Status::Lost) == Status::Held {
                // A subscriber is user code.
                _ = crate::outcome::catch(|| {
                    tracing::error!(target: "qb", entities, "another process took these entities while the store was out of reach");
                });
            }
        }
        Ok(())
    }

    pub fn is_lost(&self, entities: &str) -> bool {
        self.names.get(entities) == Some(&Status::Lost)
    }

    pub fn check(&self, entities: &str) -> Result<(), Failure> {
        if self.is_lost(entities) {
            return Err(Failure::Refused(format!(
                "gave the entities {entities:?} to another process while this one was cut off: stop one, and start the other again"
            )));
        }
        Ok(())
    }
}
