//! Reads a whole store, a page at a time, and marks it as moved.

use std::mem;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};

use super::read::{EVENT_ROWS, bytes, entity_name, event_row};
use super::{Sqlite, migrate, open};
use crate::database::backend::{Backend, Claim};
use crate::database::error::StoreError;
use crate::database::read::PAGE_BYTES;
use crate::database::records::StoredRecord;
use crate::database::rows::{EntityName, EventId, EventRow, State};

const ROWS_IN_PAGE: usize = 2048;
pub const UNDO: &str = "run `DROP TRIGGER qb_moved` on the file";

/// No engine can start its entities until it is dropped.
pub struct Export {
    pub entities: Vec<String>,
    /// No revision or id is higher.
    pub last_id: EventId,
    store: Sqlite,
    _claims: Vec<Claim>,
}

impl Export {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // Opening it as a store would make an empty one.
        let is_store = path.is_file()
            && Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
                .and_then(|connection| connection.table_exists(None, "qb_store"))
                .map_err(|error| open::explain(path, error))?;
        if !is_store {
            return Err(StoreError::new(format_args!(
                "there is no store at {path:?}"
            )));
        }
        let mut store = Sqlite::open(path)?;
        let entities = store.run(migrate::names)?;
        let claim = |name: &String| {
            store.claim(name).map_err(|error| {
                StoreError::new(format_args!(
                    "the entities {name:?} cannot be copied: {error}"
                ))
                .caused_by(error)
            })
        };
        let claims = entities.iter().map(claim).collect::<Result<_, _>>()?;
        // All that follows reads one snapshot.
        let (last_id, names): (_, i64) = store.run(|connection| {
            connection.execute_batch("BEGIN")?;
            let select = "SELECT last_id, (SELECT count(*) FROM qb_entities) FROM qb_store";
            connection.query_one(select, [], |row| row.try_into())
        })?;
        if names != entities.len() as i64 {
            return Err(in_use(path));
        }
        Ok(Self {
            entities,
            last_id,
            store,
            _claims: claims,
        })
    }

    pub fn states(
        &self,
        take: impl FnMut(Vec<(EntityName, State, String)>) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        let read = |row: &Row<'_>| {
            let state = State {
                revision: row.get(2)?,
                version: row.get(3)?,
                json: bytes(row, 4)?.to_vec(),
            };
            Ok((state.json.len(), (entity_name(row, 0)?, state, row.get(5)?)))
        };
        self.in_pages(
            "SELECT entities, key, revision, version, state, indexes FROM qb_state",
            read,
            take,
        )
    }

    pub fn events(
        &self,
        take: impl FnMut(Vec<EventRow>) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        let read = |row: &Row<'_>| {
            let row = event_row(row)?;
            Ok((
                row.event.json.len() + row.cause.as_ref().map_or(0, |cause| cause.len()),
                row,
            ))
        };
        self.in_pages(EVENT_ROWS, read, take)
    }

    pub fn records(
        &self,
        take: impl FnMut(Vec<(EntityName, StoredRecord)>) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        let read = |row: &Row<'_>| {
            let record = super::records::record(row)?;
            Ok((record.value.len(), (entity_name(row, 3)?, record)))
        };
        self.in_pages(
            "SELECT path, rank, value, entities, key FROM qb_records",
            read,
            take,
        )
    }

    /// Every start and every commit updates `qb_store`, so the trigger also stops a program that has the file open.
    pub fn mark_as_moved(&self, target: &str) -> Result<(), StoreError> {
        let message = format!(
            "was moved to {}: use that. To run the file again, which repeats the events that were delivered there, {UNDO}",
            target.replace('\'', "")
        );
        let is_unchanged = self.write(|connection| {
            connection.execute_batch("COMMIT; BEGIN IMMEDIATE")?;
            let is_unchanged = connection.query_one("SELECT last_id = ?1 FROM qb_store", [self.last_id], |row| row.get(0))?;
            if is_unchanged {
                connection.execute_batch(&format!(
                    "CREATE TRIGGER qb_moved BEFORE UPDATE ON qb_store BEGIN SELECT RAISE(ABORT, '{message}'); END; COMMIT"
                ))?;
            }
            Ok(is_unchanged)
        })?;
        match is_unchanged {
            true => Ok(()),
            false => Err(in_use(&self.store.path)),
        }
    }

    pub fn unmark(&self) -> Result<(), StoreError> {
        self.write(|connection| connection.execute_batch("DROP TRIGGER qb_moved"))
    }

    fn write<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.store
            .run(|connection| open::waiting_longer(connection, || work(connection)))
    }

    /// `read` gives a row's size too. Returns how many rows there were.
    fn in_pages<T>(
        &self,
        sql: &str,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<(usize, T)>,
        mut take: impl FnMut(Vec<T>) -> Result<(), StoreError>,
    ) -> Result<u64, StoreError> {
        let failed = |error| open::explain(&self.store.path, error);
        let mut select = self.store.connection.prepare(sql).map_err(failed)?;
        let (mut page, mut page_bytes, mut count) = (Vec::new(), 0, 0);
        for row in select.query_map([], read).map_err(failed)? {
            let (size, row) = row.map_err(failed)?;
            page.push(row);
            (page_bytes, count) = (page_bytes + size, count + 1);
            if page.len() == ROWS_IN_PAGE || page_bytes >= PAGE_BYTES {
                take(mem::take(&mut page))?;
                page_bytes = 0;
            }
        }
        take(page).map(|()| count)
    }
}

fn in_use(path: &Path) -> StoreError {
    StoreError::new(format_args!(
        "another process is using the store {path:?}: stop that first"
    ))
}
