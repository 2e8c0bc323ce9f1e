//! Opening the file, and making or checking its tables.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};

#[cfg(target_os = "linux")]
use super::log_guard::LogGuard;
use crate::database::error::StoreError;
use crate::database::sql::record_tables;

/// Of the tables in `schema.sql`, `events.sql`, `records.sql` and `edits.sql`.
const FORMAT: i64 = 2;
const WAIT_FOR_LOCK_AT_OPEN: Duration = Duration::from_secs(2);
/// Short, since the writer tries again, and reads wait meanwhile.
const WAIT_FOR_LOCK: Duration = Duration::from_millis(200);

/// A connection whose write-ahead log no other process deletes.
pub struct Database {
    connection: Connection,
    /// It is dropped after the connection.
    #[cfg(target_os = "linux")]
    guard: LogGuard,
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Database {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

#[cfg(target_os = "linux")]
impl Drop for Database {
    /// The last connection can then empty the log as it closes.
    fn drop(&mut self) {
        self.guard.unlock();
    }
}

/// Nothing is changed in a file that is refused. Another program's tables are left alone.
pub fn open(path: &Path) -> Result<Database, StoreError> {
    let failed = |error| explain(path, error);
    let refused = |why: &str| StoreError::new(format_args!("the store {path:?} {why}"));
    // The bundled SQLite takes this for a URI whatever the flags say.
    if path.as_os_str().as_encoded_bytes().starts_with(b"file:") {
        return Err(refused("is a URI: give the path of a file"));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags).map_err(failed)?;
    connection
        .busy_timeout(WAIT_FOR_LOCK_AT_OPEN)
        .map_err(failed)?;
    // Before any read, which would leave log files behind that are read-only too.
    if connection.is_readonly(MAIN_DB).map_err(failed)? {
        return Err(refused(
            "is read-only: the file and its folder must be writable",
        ));
    }
    let format = format_of(&connection).map_err(failed)?;
    if let Some(other) = format.filter(|format| !(1..=FORMAT).contains(format)) {
        return Err(refused(&format!(
            "has format {other}, and this release knows none after {FORMAT}: use a later release of qb"
        )));
    }
    if let Some(why) = why_moved(&connection).map_err(failed)? {
        return Err(refused(&why));
    }
    if turn_log_on(&connection).map_err(failed)? != "wal" {
        return Err(refused(
            "cannot keep a write-ahead log: give the path of a file on a local disk, or use `Store::memory()`",
        ));
    }
    // Only `fullfsync` reaches the disk on macOS. A log that has grown during a long read shrinks to the limit.
    // One commit can change 1,000 pages, so by default each would be followed by a checkpoint.
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768;
             PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 8000",
        )
        .map_err(failed)?;
    // After a change of the journal's mode, the first read makes the log's index.
    match format_of(&connection).map_err(failed)? {
        None => make_tables(&mut connection).map_err(failed)?,
        Some(FORMAT) => {}
        Some(_) => super::migrate::from_format_1(&mut connection, path)?,
    }
    keep_counter_above_rows(&connection).map_err(failed)?;
    // A statement that changes many rows keeps an undo log, which would otherwise go to a file. An upgrade's may be too large.
    connection
        .execute_batch("PRAGMA temp_store = MEMORY")
        .map_err(failed)?;
    connection.busy_timeout(WAIT_FOR_LOCK).map_err(failed)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(Database {
        #[cfg(target_os = "linux")]
        guard: LogGuard::lock(path)
            .map_err(|error| refused(&format!("cannot be locked: {error}")))?,
        connection,
    })
}

/// Refuses a file that `open` would make or upgrade.
pub fn check_existing(path: &Path) -> Result<(), StoreError> {
    let read = || {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(WAIT_FOR_LOCK_AT_OPEN)?;
        format_of(&connection)
    };
    match path.is_file().then(read).transpose() {
        Ok(Some(Some(FORMAT..))) => Ok(()),
        Ok(Some(Some(older))) => Err(StoreError::new(format_args!(
            "the store {path:?} has format {older}: start its program with this release first, which upgrades it"
        ))),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(explain(path, error))
        }
        _ => Err(StoreError::new(format_args!(
            "there is no store at {path:?}"
        ))),
    }
}

/// For a start, which is not tried again.
pub fn waiting_longer<T>(
    connection: &Connection,
    work: impl FnOnce() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    connection.busy_timeout(WAIT_FOR_LOCK_AT_OPEN)?;
    let outcome = work();
    connection.busy_timeout(WAIT_FOR_LOCK).and(outcome)
}

/// Returns the journal's mode. SQLite does not wait for this lock, as when two processes make the file at once.
fn turn_log_on(connection: &Connection) -> rusqlite::Result<String> {
    let deadline = Instant::now() + WAIT_FOR_LOCK_AT_OPEN;
    loop {
        match connection.query_one("PRAGMA journal_mode = WAL", [], |row| row.get(0)) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

/// `None` if it has no tables of ours.
pub fn format_of(connection: &Connection) -> rusqlite::Result<Option<i64>> {
    let read = || connection.query_row("SELECT format FROM qb_store", [], |row| row.get(0));
    // `table_exists` answers from the schema that was last read, and would miss another process's tables.
    let mut find = connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'qb_store'")?;
    find.exists([])?.then(read).transpose()
}

/// The message in the trigger that a copy to Postgres leaves.
fn why_moved(connection: &Connection) -> rusqlite::Result<Option<String>> {
    let find =
        "SELECT (SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND name = 'qb_moved')";
    let trigger: Option<String> = connection.query_one(find, [], |row| row.get(0))?;
    Ok(trigger.map(|sql| sql.split('\'').nth(1).unwrap_or(&sql).to_owned()))
}

/// Rows may have been copied in without the counter, and new events must come after them. Only the events' ids order
/// anything, so the larger table of states is read only in a store that has never counted.
fn keep_counter_above_rows(connection: &Connection) -> rusqlite::Result<()> {
    let find = "SELECT last_id, max(coalesce((SELECT max(id) FROM qb_events), 0),
        CASE last_id WHEN 0 THEN coalesce((SELECT max(revision) FROM qb_state), 0) ELSE 0 END) FROM qb_store";
    let (counter, highest): (i64, i64) = connection.query_row(find, [], |row| row.try_into())?;
    if counter < highest {
        connection.execute("UPDATE qb_store SET last_id = max(last_id, ?1)", [highest])?;
    }
    Ok(())
}

fn make_tables(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have made them meanwhile.
    if format_of(&transaction)?.is_none() {
        transaction.execute_batch(include_str!("schema.sql"))?;
        make_tables_of_format_2(&transaction)?;
    }
    transaction.commit()
}

/// Those that format 1 had in another form, or not at all.
pub fn make_tables_of_format_2(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(include_str!("events.sql"))?;
    connection.execute_batch(&record_tables([
        ("owner", "entities TEXT NOT NULL, key BLOB NOT NULL"),
        ("owner_key", "entities, key"),
        ("text", "TEXT"),
        ("bytes", "BLOB"),
        ("strict", " STRICT"),
    ]))?;
    connection.execute_batch(include_str!("edits.sql"))
}

/// Names the file, and the cure if there is one.
pub fn explain(path: &Path, error: rusqlite::Error) -> StoreError {
    let code = error.sqlite_error_code();
    let cure = match code {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "; another program is holding a lock on it"
        }
        Some(ErrorCode::CannotOpen) => "; its folder must exist and be writable",
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "; the file and its folder must be writable"
        }
        Some(ErrorCode::NotADatabase) => {
            "; give the path of a store, or of a file that does not exist"
        }
        Some(ErrorCode::DatabaseCorrupt) => "; restore it from a backup",
        Some(ErrorCode::DiskFull) => "; free some space",
        Some(ErrorCode::SystemIoFailure) => {
            "; check its disk, and any quota or limit on file sizes"
        }
        _ => "",
    };
    let mut explained =
        StoreError::new(format_args!("the store {path:?} failed: {error}{cure}")).caused_by(error);
    explained.depends_on_data = !matches!(
        code,
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::ReadOnly)
    );
    explained
}
