//! Fills a new file with the rows of another store.

use std::path::Path;

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::Sqlite;
use super::commit::execute;
use crate::database::error::StoreError;

/// Runs a statement with one row's values.
type Insert<'a> = &'a mut dyn FnMut(&str, Vec<Value>) -> Result<(), StoreError>;

const FINISH: &str = "
    INSERT INTO qb_entities SELECT entities, 0 FROM (SELECT entities FROM qb_state UNION SELECT entities FROM qb_events UNION SELECT entities FROM qb_records);
    UPDATE qb_store SET last_id = max(coalesce((SELECT max(id) FROM qb_events), 0), coalesce((SELECT max(abs(revision)) FROM qb_state), 0));
    COMMIT; PRAGMA wal_checkpoint(TRUNCATE)";

impl Sqlite {
    /// Makes a store in an empty file, and has `fill` add its states, events and records.
    pub fn make_filled(
        path: &Path,
        fill: impl FnOnce(Insert<'_>) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let store = Self::open(path)?;
        store.run(|connection| connection.execute_batch("BEGIN"))?;
        fill(&mut |insert, values| {
            store.run(|connection| execute(connection, insert, params_from_iter(values)).map(drop))
        })?;
        store.run(|connection| connection.execute_batch(FINISH))
    }
}
