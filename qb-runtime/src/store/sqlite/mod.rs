//! A store in one SQLite file.

mod commit;
#[cfg(feature = "postgres")]
pub mod export;
#[cfg(target_os = "linux")]
mod log_guard;
mod open;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Row, ffi, params};
use rustc_hash::FxHashSet;

use self::commit::execute;
use super::backend::{
    Backend, Claim, Commit, CommitError, Delayed, EntityName, EventId, Events, GivenUp, PAGE_LEN,
    State, StoredEvent, Write,
};
use super::clock::Timestamp;
use super::error::StoreError;
use crate::entity::{Key, stable_hash};
use crate::outcome::catch;

pub struct Sqlite {
    connection: open::Database,
    /// With links resolved, so that every way to the file leads to the same lock files.
    path: PathBuf,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let connection = open::open(path)?;
        let path = path.canonicalize().map_err(|error| {
            StoreError::new(format_args!("the store {path:?} cannot be found: {error}"))
                .caused_by(error)
        })?;
        Ok(Self { connection, path })
    }

    fn run<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(&self.connection).map_err(|error| open::explain(&self.path, error))
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        self.run(|connection| {
            connection
                .prepare_cached(sql)?
                .query_map(params, read)?
                .collect()
        })
    }

    /// SQLite rolls a transaction back after some errors, and leaves it open after others.
    fn roll_back(&self) -> Result<(), StoreError> {
        if !self.connection.is_autocommit() {
            self.run(|connection| execute(connection, "ROLLBACK", []))?;
        }
        Ok(())
    }
}

/// Commits a trifle, after which the log on disk holds exactly what this connection reads.
///
/// A process that was killed may have left a commit that is readable but not synced. A commit that failed at its sync
/// is the reverse: it is not read, but a recovery would find it unless it is overwritten.
fn sync_log(connection: &Connection) -> rusqlite::Result<()> {
    execute(connection, "UPDATE qb_store SET last_id = last_id + 1", []).map(drop)
}

/// Whether a `COMMIT` failed before its last page was in the log, so that no recovery can apply it.
fn is_unwritten(error: &rusqlite::Error) -> bool {
    // The code's type differs between the versions of rusqlite, so it is compared as a part of an error.
    [ffi::SQLITE_FULL, ffi::SQLITE_IOERR_WRITE]
        .into_iter()
        .any(|code| error.sqlite_error() == Some(&ffi::Error::new(code)))
}

fn bytes<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes()?)
}

fn text(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<Arc<str>>> {
    Ok(row
        .get_ref(column)?
        .as_bytes_or_null()?
        .map(|bytes| String::from_utf8_lossy(bytes).into()))
}

fn key(row: &Row<'_>, column: usize) -> rusqlite::Result<Key> {
    Ok(Key::from(&*String::from_utf8_lossy(bytes(row, column)?)))
}

/// From `id, sender, reminder, wire, event, tries`.
fn event(row: &Row<'_>) -> rusqlite::Result<StoredEvent> {
    Ok(StoredEvent {
        id: row.get(0)?,
        sender: text(row, 1)?,
        reminder: text(row, 2)?,
        wire: text(row, 3)?.unwrap_or_default(),
        json: bytes(row, 4)?.into(),
        tries: row.get::<_, i64>(5)?.try_into().unwrap_or(0),
    })
}

impl Backend for Sqlite {
    /// A lock on a file of its own, which the system releases however the process ends.
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError> {
        let mut path = self.path.clone().into_os_string();
        path.push(format!("-{:016x}.lock", stable_hash(entities.as_bytes())));
        let lock = File::create(&path)
            .map_err(TryLockError::Error)
            .and_then(|file| file.try_lock().map(|()| Lock(file)));
        let lock = lock.map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::new(format_args!(
                "another process, or another engine, has them in the store {:?}: stop that first",
                self.path
            )),
            TryLockError::Error(error) => {
                StoreError::new(format_args!("the lock file {path:?} failed: {error}"))
                    .caused_by(error)
            }
        })?;
        self.roll_back()?;
        self.run(|connection| {
            open::waiting_longer(connection, || {
                execute(
                    connection,
                    "INSERT INTO qb_entities VALUES (?1, 0) ON CONFLICT DO NOTHING",
                    [entities],
                )?;
                sync_log(connection)
            })
        })?;
        Ok(Box::new(lock))
    }

    fn state(&mut self, entity: &EntityName) -> Result<Option<State>, StoreError> {
        self.roll_back()?;
        self.run(|connection| {
            let mut select = connection.prepare_cached(
                "SELECT revision, version, state FROM qb_state WHERE entities = ?1 AND key = ?2",
            )?;
            let read = |row: &Row<'_>| {
                Ok(State {
                    revision: row.get(0)?,
                    version: row.get(1)?,
                    json: bytes(row, 2)?.to_vec(),
                })
            };
            select
                .query_row(params![entity.entities, entity.key.as_bytes()], read)
                .optional()
        })
    }

    fn events(
        &mut self,
        entity: &EntityName,
        now: Timestamp,
        skip: &FxHashSet<EventId>,
    ) -> Result<Events, StoreError> {
        self.roll_back()?;
        let params = params![entity.entities, entity.key.as_bytes(), now.0];
        let blocked = self.select(
            "SELECT sender FROM qb_events INDEXED BY qb_events_retried
             WHERE entities = ?1 AND key = ?2 AND due > ?3 AND due > 0 AND sender IS NOT NULL",
            params,
            |row| text(row, 0),
        )?;
        let blocked: HashSet<_> = blocked.into_iter().collect();
        self.run(|connection| {
            let mut select = connection.prepare_cached(
                "SELECT id, sender, reminder, wire, event, tries FROM qb_events
                 WHERE entities = ?1 AND key = ?2 AND due <= ?3 AND cause IS NULL ORDER BY id",
            )?;
            let read = |row: &Row<'_>| {
                let is_left_out = skip.contains(&row.get(0)?)
                    || !blocked.is_empty() && blocked.contains(&text(row, 1)?);
                (!is_left_out).then(|| event(row)).transpose()
            };
            let rows = select.query_map(params, read)?;
            Events::collect(rows.filter_map(Result::transpose), !blocked.is_empty())
        })
    }

    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError> {
        self.roll_back()?;
        let outcome = self
            .run(|connection| commit::stage(connection, writes))
            .map_err(CommitError::from)
            .and_then(|commit| match execute(&self.connection, "COMMIT", []) {
                Ok(_) => Ok(commit),
                Err(error) => Err(CommitError {
                    in_doubt: (!is_unwritten(&error)).then_some(commit),
                    error: open::explain(&self.path, error),
                }),
            });
        // If this fails too, the next call reports it.
        _ = self.roll_back();
        outcome
    }

    fn was_applied(&mut self, writes: &[Arc<Write>], commit: &Commit) -> Result<bool, StoreError> {
        self.roll_back()?;
        self.run(|connection| {
            let mut find = connection
                .prepare_cached("SELECT 1 FROM qb_entities WHERE name = ?1 AND last_commit = ?2")?;
            let was_applied = find.exists(params![writes[0].entity.entities, commit.number])?;
            if !was_applied {
                sync_log(connection)?;
            }
            Ok(was_applied)
        })
    }

    fn keys_with_events(
        &mut self,
        entities: &str,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        // The first value after a key is that key with a zero byte more.
        let first = after.map_or_else(Vec::new, |key| [key.as_bytes(), &[0]].concat());
        self.run(|connection| {
            let mut select = connection.prepare_cached(
                "SELECT DISTINCT key FROM qb_events
                 WHERE entities = ?1 AND key >= ?2 AND due <= 0 AND cause IS NULL ORDER BY key",
            )?;
            // No entity has a key that is not text, and the next page could not begin after it.
            let read = |row: &Row<'_>| {
                let key = str::from_utf8(bytes(row, 0)?).map(Key::from).ok();
                if key.is_none() {
                    // A subscriber is user code.
                    _ = catch(|| tracing::warn!(target: "qb", entities, "stored events have a key that is not UTF-8, and are left as they are"));
                }
                Ok(key)
            };
            let keys = select.query_map(params![entities, first], read)?;
            keys.filter_map(Result::transpose).take(PAGE_LEN).collect()
        })
    }

    fn delayed(
        &mut self,
        entities: &str,
        (due, id): (Timestamp, EventId),
        now: Timestamp,
    ) -> Result<Vec<Delayed>, StoreError> {
        self.run(|connection| {
            // The index needs `due > 0`. SQLite seeks by the first of two bounds, so that one comes last.
            let mut select = connection.prepare_cached(
                "SELECT due, id, key FROM qb_events INDEXED BY qb_events_due
                 WHERE entities = ?1 AND (due, id) > (?2, ?3) AND due > 0 ORDER BY due, id",
            )?;
            let (mut rows, mut page) = (
                select.query(params![entities, due.0, id])?,
                Vec::<Delayed>::new(),
            );
            while page.len() < PAGE_LEN
                && page.last().is_none_or(|last| last.due <= now)
                && let Some(row) = rows.next()?
            {
                page.push(Delayed {
                    due: Timestamp(row.get(0)?),
                    id: row.get(1)?,
                    key: key(row, 2)?,
                });
            }
            Ok(page)
        })
    }

    fn given_up(&mut self) -> Result<Vec<GivenUp>, StoreError> {
        self.select(
            "SELECT id, sender, reminder, wire, event, tries, entities, key, cause FROM qb_events WHERE cause IS NOT NULL ORDER BY id",
            [],
            |row| {
                let (entities, key) = (text(row, 6)?.unwrap_or_default(), key(row, 7)?);
                Ok(GivenUp {
                    event: event(row)?,
                    entity: EntityName { entities, key },
                    cause: String::from_utf8_lossy(bytes(row, 8)?).into(),
                })
            },
        )
    }

    fn settle(
        &mut self,
        entity: &EntityName,
        id: EventId,
        retries: bool,
    ) -> Result<bool, StoreError> {
        let sql = if retries {
            "UPDATE qb_events SET tries = 0, cause = NULL WHERE entities = ?1 AND key = ?2 AND id = ?3 AND cause IS NOT NULL"
        } else {
            "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND id = ?3 AND cause IS NOT NULL"
        };
        self.roll_back()?;
        self.run(|connection| {
            Ok(execute(
                connection,
                sql,
                params![entity.entities, entity.key.as_bytes(), id],
            )? == 1)
        })
    }
}

struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough while a child process, between its fork and its exec, shares the file.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}
