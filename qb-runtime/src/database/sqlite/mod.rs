//! A store in one SQLite file.

mod bulk;
mod commit;
#[cfg(feature = "postgres")]
pub mod export;
#[cfg(feature = "postgres")]
mod import;
#[cfg(target_os = "linux")]
mod log_guard;
mod migrate;
mod open;
mod operate;
mod read;
mod records;

use std::fs::{File, TryLockError};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ffi, params};

use self::commit::execute;
use super::backend::{Backend, Backlog, Claim, Claimed, Timed};
use super::clock::Timestamp;
use super::error::StoreError;
use super::read::{Found, Head, PAGE_LEN, Read, each_in_turn};
use super::records::{Listed, Listing, RecordPage, RecordQuery, Refresh};
use super::rows::{EntityName, EventId, EventRow, State, Status};
use super::runs;
use super::scanner::Scan;
use super::write::{Commit, CommitError, Write};
use crate::entity::{Key, stable_hash};

pub struct Sqlite {
    connection: open::Database,
    /// With links resolved, so that every way to the file leads to the same lock files.
    path: PathBuf,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let connection = open::open(path)?;
        let path = canonical(path)?;
        Ok(Self { connection, path })
    }

    pub fn open_existing(path: &Path) -> Result<Self, StoreError> {
        open::check_existing(path)?;
        Self::open(path)
    }

    fn run<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        work(&self.connection).map_err(|error| open::explain(&self.path, error))
    }

    /// Outside any transaction that an error has left open.
    fn run_afresh<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.roll_back()?;
        self.run(work)
    }

    fn transaction<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let outcome = self.run_afresh(|connection| {
            execute(connection, "BEGIN IMMEDIATE", [])?;
            let result = work(connection)?;
            execute(connection, "COMMIT", []).map(|_| result)
        });
        // If this fails too, the next call reports it.
        _ = self.roll_back();
        outcome
    }

    /// Reads share one transaction, since each would otherwise lock and unlock the log.
    fn in_snapshot<T>(
        &self,
        read: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.run_afresh(|connection| execute(connection, "BEGIN", []))?;
        let outcome = read();
        // If this fails, the next call reports it.
        _ = self.roll_back();
        outcome
    }

    /// SQLite rolls a transaction back after some errors, and leaves it open after others.
    fn roll_back(&self) -> Result<(), StoreError> {
        if !self.connection.is_autocommit() {
            self.run(|connection| execute(connection, "ROLLBACK", []))?;
        }
        Ok(())
    }
}

fn canonical(path: &Path) -> Result<PathBuf, StoreError> {
    let missing = |error| {
        StoreError::new(format_args!("the store {path:?} cannot be found: {error}"))
            .caused_by(error)
    };
    path.canonicalize().map_err(missing)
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

impl Backend for Sqlite {
    /// A lock on a file of its own, which the system releases however the process ends.
    fn claim(&mut self, entities: &str) -> Result<Claim, StoreError> {
        let lock = Lock::take(&self.path, entities)?;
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

    fn read(&mut self, reads: &[&Read], now: Timestamp) -> Vec<Option<Result<Found, StoreError>>> {
        let answers = self.in_snapshot(|| {
            Ok(each_in_turn(reads, |read| {
                self.run(|connection| read::find(connection, read, now))
            }))
        });
        answers.unwrap_or_else(|error| reads.iter().map(|_| Some(Err(error.clone()))).collect())
    }

    fn heads(
        &mut self,
        senders: &[(EntityName, Arc<str>)],
    ) -> Result<Vec<Option<Head>>, StoreError> {
        self.run(|connection| {
            senders
                .iter()
                .map(|(entity, sender)| read::first_waiting(connection, entity, sender))
                .collect()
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

    fn was_applied(
        &mut self,
        writes: &[Arc<Write>],
        commit: &mut Commit,
    ) -> Result<bool, StoreError> {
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

    fn keys_with(
        &mut self,
        status: Status,
        scan: &Scan,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        self.run_afresh(|connection| read::keys_with(connection, status, &scan.entities, after))
    }

    fn timed(
        &mut self,
        scan: &Scan,
        after: (Timestamp, EventId),
        until: Timestamp,
    ) -> Result<Vec<Timed>, StoreError> {
        self.run_afresh(|connection| read::timed(connection, &scan.entities, after, until))
    }

    fn shift(&mut self, _: &str, events: &[Timed], step: Duration) -> Result<(), StoreError> {
        let shift = "UPDATE qb_events SET due = max(due - ?3, 1), touched = touched - ?3 WHERE id = ?1 AND touched = ?2";
        self.transaction(|connection| {
            let step = Timestamp::NONE.after(step).0;
            events.iter().try_for_each(|timed| {
                execute(connection, shift, [timed.id, timed.touched.0, step]).map(drop)
            })
        })
    }

    fn revive(&mut self, scan: &Scan, wires: &[&'static str]) -> Result<usize, StoreError> {
        let find = "SELECT id FROM qb_events WHERE entities = ?1 AND wire = ?2 AND status = 'unknown' LIMIT ?3";
        let ids = self.run_afresh(|connection| {
            let (mut find, mut ids) = (connection.prepare_cached(find)?, Vec::<EventId>::new());
            for wire in wires {
                let room = (PAGE_LEN - ids.len()) as i64;
                for id in find.query_map(params![scan.entities, wire, room], |row| row.get(0))? {
                    ids.push(id?);
                }
            }
            Ok(ids)
        })?;
        if !ids.is_empty() {
            let revive = concat!(
                "UPDATE qb_events SET ",
                make_due!(),
                " WHERE id = ?1 AND status = 'unknown'"
            );
            self.transaction(|connection| {
                ids.iter()
                    .try_for_each(|id| execute(connection, revive, [id]).map(drop))
            })?;
        }
        Ok(ids.len())
    }

    fn set_aside(&mut self, (after, _): (EventId, &str)) -> Result<Vec<EventRow>, StoreError> {
        self.run_afresh(|connection| read::set_aside(connection, after))
    }

    fn settle(&mut self, row: &EventRow, retries: bool) -> Result<bool, StoreError> {
        let settle = if retries {
            concat!(
                "UPDATE qb_events SET ",
                make_due!(),
                ", tries = 0, crashes = 0, cause = NULL WHERE id = ?1 AND cause IS NOT NULL"
            )
        } else {
            "DELETE FROM qb_events WHERE id = ?1 AND cause IS NOT NULL"
        };
        self.transaction(|connection| {
            let was_there = execute(connection, settle, [row.event.id])? == 1;
            if let Some(EventRow { entity, event, .. }) = runs::discarded(row).filter(|_| was_there && !retries) {
                let insert = "INSERT INTO qb_events (id, entities, key, status, due, tries, wire, event) VALUES (?1, ?2, ?3, 'timed', 1, 0, ?4, ?5)";
                execute(connection, insert, params![event.id, entity.entities, entity.key.as_bytes(), event.wire, String::from_utf8_lossy(&event.json)])?;
            }
            if let Some(sender) = &row.event.sender {
                commit::unblock(connection, &row.entity, sender)?;
            }
            Ok(was_there)
        })
    }

    fn records(
        &mut self,
        queries: &[(EntityName, RecordQuery)],
        max_bytes: usize,
    ) -> Result<Vec<RecordPage>, StoreError> {
        let read = |(entity, query): &_| {
            self.run(|connection| records::read(connection, entity, query, max_bytes))
        };
        self.in_snapshot(|| queries.iter().map(read).collect())
    }

    fn list(&mut self, listing: &Listing) -> Result<Vec<Listed>, StoreError> {
        self.run_afresh(|connection| records::list(connection, listing))
    }

    fn count(&mut self, listing: &Listing) -> Result<u64, StoreError> {
        self.run_afresh(|connection| records::count(connection, listing))
    }

    fn delete_listed(&mut self, listing: &Listing) -> Result<usize, StoreError> {
        self.transaction(|connection| records::delete_listed(connection, listing))
    }

    fn index_sets(&mut self, entities: &str) -> Result<Vec<String>, StoreError> {
        self.run_afresh(|connection| records::index_sets(connection, entities))
    }

    fn states_with(
        &mut self,
        entities: &str,
        indexes: &str,
    ) -> Result<Vec<(Key, State)>, StoreError> {
        self.run_afresh(|connection| records::states_with(connection, entities, indexes))
    }

    fn refresh(&mut self, states: &[Refresh]) -> Result<Vec<bool>, StoreError> {
        self.transaction(|connection| {
            states
                .iter()
                .map(|state| records::refresh(connection, state))
                .collect()
        })
    }

    fn names(&mut self) -> Result<Vec<String>, StoreError> {
        self.run_afresh(migrate::names)
    }

    fn backlog(&mut self, entities: &str, now: Timestamp) -> Result<Backlog, StoreError> {
        self.run_afresh(|connection| operate::backlog(connection, entities, now))
    }

    fn events_of(&mut self, entity: &EntityName) -> Result<Vec<EventRow>, StoreError> {
        self.run_afresh(|connection| operate::events_of(connection, entity))
    }

    fn count_records(
        &mut self,
        entity: &EntityName,
        paths: &Range<Vec<u8>>,
    ) -> Result<u64, StoreError> {
        self.run_afresh(|connection| operate::count_records(connection, entity, paths))
    }

    /// It changes with each commit of another connection.
    fn outside_changes(&mut self) -> Result<Option<i64>, StoreError> {
        self.run_afresh(|connection| {
            connection.query_one("PRAGMA data_version", [], |row| row.get(0))
        })
    }

    fn back_up(&mut self, file: &Path, progress: &(dyn Fn(f64) + Sync)) -> Result<(), StoreError> {
        self.run_afresh(|connection| operate::back_up(connection, file, progress))
    }

    fn another(&mut self) -> Result<Option<Box<dyn Backend>>, StoreError> {
        Ok(Some(Box::new(Self::open(&self.path)?)))
    }

    fn last_touched(&mut self) -> Result<Timestamp, StoreError> {
        let select = "SELECT coalesce(max(touched), 0) FROM qb_events";
        self.run_afresh(|connection| {
            connection.query_one(select, [], |row| row.get(0).map(Timestamp))
        })
    }

    /// Deleted rows are overwritten in the file, but the log has their pages as they were.
    fn erase_forgotten(&mut self) -> Result<(), StoreError> {
        self.run_afresh(|connection| connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"))
    }
}

struct Lock(File);

impl Claimed for Lock {}

impl Lock {
    fn take(store: &Path, entities: &str) -> Result<Self, StoreError> {
        let mut path = store.to_owned().into_os_string();
        path.push(format!("-{:016x}.lock", stable_hash(entities.as_bytes())));
        let lock = File::create(&path)
            .map_err(TryLockError::Error)
            .and_then(|file| file.try_lock().map(|()| Lock(file)));
        lock.map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::new(format_args!(
                "another process, or another engine, has them in the store {:?}: stop that first",
                store
            )),
            TryLockError::Error(error) => {
                StoreError::new(format_args!("the lock file {path:?} failed: {error}"))
                    .caused_by(error)
            }
        })
    }
}

impl Drop for Lock {
    /// Closing is not enough while a child process, between its fork and its exec, shares the file.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}
