//! From format 1 to today's.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::open::{explain, format_of, make_tables_of_format_2};
use super::{Lock, canonical};
use crate::database::clock::Timestamp;
use crate::database::error::StoreError;
use crate::sys::REAL_CLOCK;

/// In one transaction. A process of the older release must not be running, since it would go on writing the old rows.
pub fn from_format_1(connection: &mut Connection, path: &Path) -> Result<(), StoreError> {
    let failed = |error| explain(path, error);
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(failed)?;
    // Another process may have done it meanwhile.
    if format_of(&transaction).map_err(failed)? != Some(1) {
        return Ok(());
    }
    let (path, mut locks) = (canonical(path)?, Vec::new());
    for name in names(&transaction).map_err(failed)? {
        locks.push(Lock::take(&path, &name).map_err(|error| {
            let step = "stop every process of the older release, and then start this one";
            StoreError::new(format_args!("the store {path:?} has format 1, and cannot be upgraded while {name:?} run in it: {step}")).caused_by(error)
        })?);
    }
    change_tables(&transaction)
        .and_then(|()| transaction.commit())
        .map_err(failed)
}

pub fn names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare("SELECT name FROM qb_entities ORDER BY name")?
        .query_map([], |row| row.get(0))?
        .collect()
}

/// An event that was set aside had stopped holding its sender up, and that stays so.
fn change_tables(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(
        "DROP INDEX qb_events_due; DROP INDEX qb_events_retried; DROP INDEX qb_events_reminder; DROP INDEX qb_events_set_aside;
        ALTER TABLE qb_events RENAME TO qb_events_of_format_1",
    )?;
    make_tables_of_format_2(connection)?;
    connection.execute(
        "INSERT INTO qb_events SELECT id, entities, key,
            CASE WHEN cause IS NOT NULL THEN 'given_up' WHEN due > 0 THEN 'timed' ELSE 'ready' END,
            due, ?1, tries, 0, 0, sender, reminder, NULL, NULL, NULL, cause, wire, event
        FROM qb_events_of_format_1",
        [Timestamp::now(&REAL_CLOCK).0],
    )?;
    connection.execute_batch("DROP TABLE qb_events_of_format_1; UPDATE qb_store SET format = 2")
}
