//! Keeps the sequence `qb_ids` ahead of the rows. A migration or a logical replica copies rows, and not sequences.

use super::connection::Connection;
use super::failure::Failure;
use super::schema::{IDS_IN_BLOCK, lock_tables};

/// A writer's row has only the first block of its last commit, and no commit has taken this many.
const MARGIN: i64 = 1024 * IDS_IN_BLOCK;

/// Reads the rows themselves, in case `qb_writers` was not copied. Only the events' ids order anything, so the larger
/// table of states is read only if no writer has a row.
pub async fn check_against_rows(connection: &Connection) -> Result<(), Failure> {
    let find = "SELECT greatest(0, (SELECT max(id) FROM qb_events),
        coalesce((SELECT max(last_commit) FROM qb_writers), (SELECT max(revision) FROM qb_state)))";
    connection
        .script("BEGIN; SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on")
        .await?;
    let highest = connection.value(find, &[]).await?;
    connection.script("COMMIT").await?;
    keep_above(connection, highest).await
}

/// It is quick, for a reconnection.
pub async fn check_against_writers(connection: &Connection) -> Result<(), Failure> {
    let find = "SELECT greatest(0, max(last_commit)) FROM qb_writers";
    keep_above(connection, connection.value(find, &[]).await?).await
}

async fn keep_above(connection: &Connection, highest: i64) -> Result<(), Failure> {
    let check = "SELECT seqincrement = $1 AND seqcache = 1, nextval('qb_ids') > $2, has_sequence_privilege('qb_ids', 'UPDATE')
        FROM pg_sequence WHERE seqrelid = 'qb_ids'::regclass";
    let rows = connection.query(check, &[&IDS_IN_BLOCK, &highest]).await?;
    let (has_blocks, is_ahead, may_set): (bool, bool, bool) = (
        rows[0].try_get(0)?,
        rows[0].try_get(1)?,
        rows[0].try_get(2)?,
    );
    let next = (highest.saturating_add(MARGIN)) / IDS_IN_BLOCK * IDS_IN_BLOCK;
    if !has_blocks {
        return Err(Failure::Refused(format!(
            "has a sequence that would repeat ids: run `ALTER SEQUENCE qb_ids INCREMENT {IDS_IN_BLOCK} CACHE 1`"
        )));
    }
    if is_ahead {
        return Ok(());
    }
    if !may_set {
        return Err(Failure::Refused(format!(
            "has a sequence that is behind its rows: run `SELECT setval('qb_ids', {next})` as its owner"
        )));
    }
    // Another host may have moved it meanwhile, and must not be set back.
    lock_tables(connection).await?;
    let advance = "SELECT setval('qb_ids', $2) WHERE nextval('qb_ids') <= $1";
    connection.query(advance, &[&highest, &next]).await?;
    connection.script("COMMIT").await
}
