//! Keeps a host that has lost a shard from committing for it.
//!
//! A commit share-locks the row of each shard that it writes to, if that still has the epoch that the write was made
//! under. A move changes the epoch, and needs the row's lock. So a commit either ends before the move, and the new
//! owner reads it, or finds another epoch and leaves the write out. A straggler's row does the same for its one key.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::commit::expect_rows;
use super::failure::Failure;
use crate::database::write::Write;

/// A host that is paused in a commit must lose its locks before it loses its lease.
const SET_TIMEOUTS: &str = "SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('statement_timeout', $1, true)";
const LONGEST_TIMEOUT: Duration = Duration::from_secs(4);

/// Gives those whose epoch has changed.
macro_rules! lock_shards {
    () => {
        "SELECT w.* FROM unnest($1::text[], $2::integer[], $3::bigint[]) w (entities, shard, epoch)
        WHERE (SELECT epoch FROM qb_shards WHERE (entities, shard, epoch) = (w.entities, w.shard, w.epoch) FOR SHARE) IS NULL"
    };
}
const LOCK_SHARDS: &str = lock_shards!();
const EXPECT_SHARDS: &str = expect_rows!("0", lock_shards!());

/// Gives the places of those that are stragglers.
const LOCK_STRAGGLERS: &str = "
    SELECT w.place FROM unnest($1::text[], $2::bytea[], $3::bigint[]) WITH ORDINALITY w (entities, key, epoch, place),
    LATERAL (SELECT FROM qb_stragglers WHERE (entities, key, epoch) = (w.entities, w.key, w.epoch) FOR SHARE) s";

/// The shards of one commit.
pub struct Fences<'a> {
    timeout: String,
    entities: Vec<&'a str>,
    shards: Vec<i32>,
    epochs: Vec<i64>,
    /// The name, the key and the epoch of each write.
    keys: (Vec<&'a str>, Vec<&'a [u8]>, Vec<Option<i64>>),
}

fn shard_of(write: &Write) -> Option<(&str, i32, i64)> {
    let fence = write.fence?;
    Some((&write.entity.entities, fence.shard, fence.epoch))
}

impl<'a> Fences<'a> {
    /// `None` outside a cluster.
    pub fn of(writes: &'a [Arc<Write>]) -> Option<Self> {
        let lease = writes
            .iter()
            .filter_map(|write| Some(write.fence?.lease))
            .min()?;
        let all: BTreeSet<_> = writes.iter().filter_map(|write| shard_of(write)).collect();
        let (entities, shards, epochs) = all.into_iter().collect();
        let timeout = (lease / 2).min(LONGEST_TIMEOUT).as_millis().to_string();
        Some(Self {
            timeout,
            entities,
            shards,
            epochs,
            keys: writes
                .iter()
                .map(|write| {
                    (
                        &*write.entity.entities,
                        write.entity.key.as_bytes(),
                        write.fence.map(|fence| fence.epoch),
                    )
                })
                .collect(),
        })
    }

    /// They fail the transaction if any shard has moved.
    pub fn expectations(&self) -> [(&'static str, Vec<&(dyn ToSql + Sync)>); 2] {
        let [timeouts, (_, shards), _] = self.steps();
        [timeouts, (EXPECT_SHARDS, shards)]
    }

    /// Their answers are for `outdated`.
    pub fn steps(&self) -> [(&'static str, Vec<&(dyn ToSql + Sync)>); 3] {
        [
            (SET_TIMEOUTS, vec![&self.timeout]),
            (
                LOCK_SHARDS,
                vec![&self.entities, &self.shards, &self.epochs],
            ),
            (
                LOCK_STRAGGLERS,
                vec![&self.keys.0, &self.keys.1, &self.keys.2],
            ),
        ]
    }
}

/// The indices of the writes whose key has moved.
pub fn outdated(writes: &[Arc<Write>], answers: &[Vec<Row>]) -> Result<Vec<usize>, Failure> {
    let [_, moved, stragglers] = answers else {
        return Ok(Vec::new());
    };
    let index = |row: &Row| Ok(row.try_get::<_, i64>(0)? as usize - 1);
    let stragglers = stragglers
        .iter()
        .map(index)
        .collect::<Result<BTreeSet<_>, Failure>>()?;
    let read = |row| Ok((Row::try_get(row, 0)?, row.try_get(1)?, row.try_get(2)?));
    let moved = moved
        .iter()
        .map(read)
        .collect::<Result<BTreeSet<(&str, i32, i64)>, Failure>>()?;
    let has_moved = |&index: &usize| {
        shard_of(&writes[index]).is_some_and(|shard| moved.contains(&shard))
            && !stragglers.contains(&index)
    };
    Ok((0..writes.len()).filter(has_moved).collect())
}
