//! Opening the file, and making or checking its tables.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};

use crate::store::error::StoreError;

/// Of the tables in `schema.sql`.
const FORMAT: i64 = 1;
const WAIT_FOR_LOCK_AT_OPEN: Duration = Duration::from_secs(2);
/// Short, since the writer tries again, and reads wait meanwhile.
const WAIT_FOR_LOCK: Duration = Duration::from_millis(200);

/// Nothing is changed in a file that is refused.
pub fn open(path: &Path) -> Result<Connection, StoreError> {
    let failed = |error| explain(path, error);
    let refused = |why: &str| StoreError::new(format_args!("the store {path:?} {why}"));
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags).map_err(failed)?;
    connection
        .busy_timeout(WAIT_FOR_LOCK_AT_OPEN)
        .map_err(failed)?;
    let format = format_of(&connection).map_err(failed)?;
    if let Some(other) = format.filter(|&format| format != FORMAT) {
        return Err(refused(&format!(
            "has format {other}, and this release knows only format {FORMAT}: use a later release of qb"
        )));
    }
    if connection.is_readonly(MAIN_DB).map_err(failed)? {
        return Err(refused(
            "is read-only: the file and its folder must be writable",
        ));
    }
    let journal: String = connection
        .query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))
        .map_err(failed)?;
    if journal != "wal" {
        return Err(refused(
            "cannot keep a write-ahead log: give the path of a file on a local disk, or use `Store::memory()`",
        ));
    }
    // Only `fullfsync` reaches the disk on macOS.
    connection
        .execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768",
        )
        .map_err(failed)?;
    if format.is_none() {
        make_tables(&mut connection).map_err(failed)?;
    }
    connection.busy_timeout(WAIT_FOR_LOCK).map_err(failed)?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

/// `None` if it has no tables of ours.
fn format_of(connection: &Connection) -> rusqlite::Result<Option<i64>> {
    let read = || connection.query_row("SELECT format FROM qb_store", [], |row| row.get(0));
    connection
        .table_exists(None, "qb_store")?
        .then(read)
        .transpose()
}

fn make_tables(connection: &mut Connection) -> rusqlite::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have made them meanwhile.
    if format_of(&transaction)?.is_none() {
        transaction.execute_batch(include_str!("schema.sql"))?;
    }
    transaction.commit()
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
