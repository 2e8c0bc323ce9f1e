//! The statements for what an operator looks at, and the backup.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::read::{event_row, key};
use crate::database::backend::{Backlog, MAX_COUNT};
use crate::database::clock::Timestamp;
use crate::database::read::PAGE_LEN;
use crate::database::records::Path;
use crate::database::rows::{EntityName, EventRow};

const LOOK_AT_BACKUP: Duration = Duration::from_millis(100);

macro_rules! count {
    ($index:literal, $($condition:tt)*) => {
        concat!("(SELECT count(*) FROM (SELECT 1 FROM qb_events INDEXED BY ", $index, " WHERE entities = ?1 AND ", $($condition)*, " LIMIT ?3))")
    };
}

pub fn backlog(connection: &Connection, entities: &str, now: Timestamp) -> Result<Backlog> {
    // Beside `min`, SQLite gives the other columns of that row.
    let counts = concat!(
        "SELECT count(*), key, min(since), ",
        count!("qb_events_waiting", is_waiting!()), ", ",
        count!("qb_events_unknown", "status = 'unknown'"), ", ",
        count!("qb_events_set_aside_by_key", "cause IS NOT NULL"),
        " FROM (SELECT key, max(due, touched) AS since FROM qb_events INDEXED BY qb_events_due WHERE entities = ?1 AND status = 'timed' AND due <= ?2
            UNION ALL SELECT key, touched FROM qb_events INDEXED BY qb_events_ready WHERE entities = ?1 AND status = 'ready' LIMIT ?3)"
    );
    let example = concat!(
        "SELECT ",
        shown_columns!(),
        " FROM qb_events INDEXED BY qb_events_set_aside_by_key WHERE entities = ?1 AND cause IS NOT NULL LIMIT 1"
    );
    let set_aside_example = connection
        .prepare_cached(example)?
        .query_row([entities], event_row)
        .optional()?;
    connection.prepare_cached(counts)?.query_one(
        params![entities, now.0, MAX_COUNT as i64],
        |row| {
            let count = |column: usize| row.get(column).map(i64::unsigned_abs);
            let since: Option<i64> = row.get(2)?;
            Ok(Backlog {
                due: count(0)?,
                oldest_due: since
                    .map(|since| key(row, 1).map(|key| (key, Timestamp(since))))
                    .transpose()?,
                blocked: count(3)?,
                unhandled: count(4)?,
                set_aside: count(5)?,
                set_aside_example,
            })
        },
    )
}

pub fn events_of(connection: &Connection, entity: &EntityName) -> Result<Vec<EventRow>> {
    macro_rules! queue {
        ($index:literal, $($condition:tt)*) => {
            concat!("SELECT ", shown_columns!(), " FROM qb_events INDEXED BY ", $index, " WHERE entities = ?1 AND key = ?2 AND ", $($condition)*, " LIMIT ?3")
        };
    }
    let queues = [
        queue!("qb_events_ready", "status = 'ready'"),
        queue!("qb_events_timed", "status = 'timed'"),
        queue!("qb_events_postponed", "status = 'postponed'"),
        queue!("qb_events_waiting", is_waiting!()),
        queue!("qb_events_reminder", "reminder IS NOT NULL"),
        queue!("qb_events_set_aside_by_key", "cause IS NOT NULL"),
    ];
    let mut events = Vec::new();
    for select in queues {
        let values = params![entity.entities, entity.key.as_bytes(), PAGE_LEN as i64 + 1];
        for row in connection.prepare(select)?.query_map(values, event_row)? {
            events.push(row?);
        }
    }
    Ok(events)
}

pub fn count_records(
    connection: &Connection,
    entity: &EntityName,
    paths: &Range<Path>,
) -> Result<u64> {
    let count = "SELECT count(*) FROM qb_records WHERE entities = ?1 AND key = ?2 AND path >= ?3 AND path < ?4";
    let values = params![
        entity.entities,
        entity.key.as_bytes(),
        paths.start,
        paths.end
    ];
    connection.query_one(count, values, |row| row.get(0).map(i64::unsigned_abs))
}

/// `VACUUM INTO` reads one snapshot, and holds up no writer. Only the growing file tells how far it is.
pub fn back_up(
    connection: &Connection,
    file: &std::path::Path,
    progress: &(dyn Fn(f64) + Sync),
) -> Result<()> {
    let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let bytes: f64 = connection.query_one(used, [], |row| row.get(0))?;
    let name = file
        .to_str()
        .ok_or_else(|| rusqlite::Error::InvalidPath(file.to_owned()))?;
    thread::scope(|scope| {
        let (_is_running, has_ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while has_ended.recv_timeout(LOOK_AT_BACKUP) == Err(RecvTimeoutError::Timeout) {
                progress(
                    fs::metadata(file).map_or(0.0, |file| (file.len() as f64 / bytes).min(1.0)),
                );
            }
        });
        connection.execute("VACUUM INTO ?1", [name]).map(drop)
    })
}
