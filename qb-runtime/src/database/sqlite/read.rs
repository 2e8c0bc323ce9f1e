//! The statements that read states and events.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, params};

use crate::database::backend::Timed;
use crate::database::clock::Timestamp;
use crate::database::read::{Found, Head, PAGE_LEN, Page, Query, Read, page_of_rows};
use crate::database::rows::{EntityName, EventId, EventRow, Schedule, State, Status, StoredEvent};
use crate::entity::Key;
use crate::outcome::catch;

macro_rules! select_event_rows {
    () => {
        concat!(
            "SELECT ",
            event_columns!(),
            ", event, entities, key, cause FROM qb_events"
        )
    };
}

#[cfg(feature = "postgres")]
pub const EVENT_ROWS: &str = select_event_rows!();

/// An entity's events in one index.
macro_rules! select_events {
    ($index:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            event_columns!(),
            ", event FROM qb_events INDEXED BY ",
            $index,
            " WHERE entities = ?1 AND key = ?2 AND ",
            $rest
        )
    };
}

pub fn bytes<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes()?)
}

fn text(row: &Row<'_>, column: usize) -> Result<Option<Arc<str>>> {
    let bytes = row.get_ref(column)?.as_bytes_or_null()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into()))
}

pub fn key(row: &Row<'_>, column: usize) -> Result<Key> {
    Ok(Key::from(&*String::from_utf8_lossy(bytes(row, column)?)))
}

/// From `entities, key`.
pub fn entity_name(row: &Row<'_>, column: usize) -> Result<EntityName> {
    Ok(EntityName {
        entities: text(row, column)?.unwrap_or_default(),
        key: key(row, column + 1)?,
    })
}

/// From the first seven of `event_columns`.
fn head(row: &Row<'_>) -> Result<Head> {
    let count =
        |column| Ok::<_, rusqlite::Error>(row.get::<_, i64>(column)?.try_into().unwrap_or(0));
    let schedule = Schedule {
        status: Status::named(row.get_ref(0)?.as_str()?),
        due: Timestamp(row.get(1)?),
        touched: Timestamp(row.get(2)?),
        tries: count(3)?,
        crashes: count(4)?,
    };
    Ok(Head {
        schedule,
        id: row.get(5)?,
        sent: Timestamp(row.get(6)?),
    })
}

fn event(row: &Row<'_>) -> Result<StoredEvent> {
    let Head { id, sent, schedule } = head(row)?;
    Ok(StoredEvent {
        id,
        sent,
        schedule,
        sender: text(row, 7)?,
        reminder: text(row, 8)?,
        asker: text(row, 9)?,
        wire: text(row, 10)?.unwrap_or_default(),
        period: row.get(11)?,
        trace: text(row, 12)?,
        json: bytes(row, 13)?.into(),
    })
}

/// From `EVENT_ROWS`.
pub fn event_row(row: &Row<'_>) -> Result<EventRow> {
    Ok(EventRow {
        event: event(row)?,
        entity: entity_name(row, 14)?,
        cause: text(row, 16)?,
    })
}

fn first<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnOnce(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    connection
        .prepare_cached(sql)?
        .query_row(params, read)
        .optional()
}

fn page(connection: &Connection, sql: &str, params: impl Params, read: &Read) -> Result<Page> {
    let mut select = connection.prepare_cached(sql)?;
    let rows = select.query_map(params, |row| {
        (!read.skip.contains(&row.get(5)?))
            .then(|| event(row))
            .transpose()
    })?;
    Page::collect(rows.filter_map(Result::transpose))
}

pub fn find(connection: &Connection, read: &Read, now: Timestamp) -> Result<Found> {
    let (entities, key) = (&read.entity.entities, read.entity.key.as_bytes());
    let waiting = concat!(
        "SELECT 1 FROM qb_events INDEXED BY qb_events_waiting WHERE entities = ?1 AND key = ?2 AND ",
        is_waiting!()
    );
    let mut found = Found {
        has_waiting: connection
            .prepare_cached(waiting)?
            .exists(params![entities, key])?,
        ..Found::default()
    };
    match &read.query {
        Query::Load | Query::Due => {
            let ready = select_events!("qb_events_ready", "status = 'ready' ORDER BY id");
            let timed = select_events!(
                "qb_events_timed",
                "status = 'timed' AND due <= ?3 ORDER BY due, id"
            );
            found.page = Page::merge(
                page(connection, ready, params![entities, key], read)?,
                page(connection, timed, params![entities, key, now.0], read)?,
            );
        }
        Query::Postponed(wire) => {
            let postponed = select_events!(
                "qb_events_postponed",
                "status = 'postponed' AND wire = ?3 ORDER BY id"
            );
            found.page = page(connection, postponed, params![entities, key, wire], read)?;
        }
        Query::Records(_) => {}
        Query::Progress(_) => {
            let range = "WITH ready AS NOT MATERIALIZED (
                    SELECT id FROM qb_events INDEXED BY qb_events_ready WHERE entities = ?1 AND key = ?2 AND status = 'ready')
                SELECT id, (SELECT max(id) FROM ready) FROM ready ORDER BY id LIMIT 1";
            found.ready = first(connection, range, params![entities, key], |row| {
                row.try_into()
            })?;
        }
    }
    if let Query::Load = read.query {
        let state =
            "SELECT revision, version, state FROM qb_state WHERE entities = ?1 AND key = ?2";
        found.state = first(connection, state, params![entities, key], |row| {
            Ok(State {
                revision: row.get(0)?,
                version: row.get(1)?,
                json: bytes(row, 2)?.to_vec(),
            })
        })?;
        let next_wire = "SELECT wire FROM qb_events INDEXED BY qb_events_postponed
            WHERE entities = ?1 AND key = ?2 AND status = 'postponed' AND wire > coalesce(?3, '') ORDER BY wire LIMIT 1";
        while let Some(wire) = first(
            connection,
            next_wire,
            params![entities, key, found.postponed.last()],
            |row| row.get(0),
        )? {
            found.postponed.push(wire);
        }
    }
    Ok(found)
}

pub fn first_waiting(
    connection: &Connection,
    entity: &EntityName,
    sender: &str,
) -> Result<Option<Head>> {
    let select = concat!(
        "SELECT ",
        event_columns!(),
        " FROM qb_events INDEXED BY qb_events_waiting
        WHERE entities = ?1 AND key = ?2 AND sender = ?3 AND ",
        is_waiting!(),
        " ORDER BY id LIMIT 1"
    );
    first(
        connection,
        select,
        params![entity.entities, entity.key.as_bytes(), sender.as_bytes()],
        head,
    )
}

pub fn keys_with(
    connection: &Connection,
    status: Status,
    entities: &str,
    after: Option<&Key>,
) -> Result<Vec<Key>> {
    let select = match status {
        Status::Ready => {
            "SELECT key FROM qb_events WHERE entities = ?1 AND key >= ?2 AND status = 'ready' ORDER BY key LIMIT 1"
        }
        _ => {
            "SELECT key FROM qb_events WHERE entities = ?1 AND key >= ?2 AND status = 'postponed' ORDER BY key LIMIT 1"
        }
    };
    // The first value after a key is that key with a zero byte more.
    let following = |key: &[u8]| [key, &[0]].concat();
    let (mut from, mut keys) = (
        after.map_or_else(Vec::new, |key| following(key.as_bytes())),
        Vec::new(),
    );
    while keys.len() < PAGE_LEN
        && let Some(key) = first(connection, select, params![entities, from], |row| {
            Ok(bytes(row, 0)?.to_vec())
        })?
    {
        from = following(&key);
        match str::from_utf8(&key) {
            Ok(key) => keys.push(key.into()),
            // No entity has such a key. A subscriber is user code.
            Err(_) => {
                _ = catch(
                    || tracing::warn!(target: "qb", entities, "stored events have a key that is not UTF-8, and are left as they are"),
                )
            }
        }
    }
    Ok(keys)
}

pub fn timed(
    connection: &Connection,
    entities: &str,
    (due, id): (Timestamp, EventId),
    until: Timestamp,
) -> Result<Vec<Timed>> {
    // SQLite does not seek by a row value that ends in the rowid, so the rest of one due time is a search of its own.
    let mut select = connection.prepare_cached(
        "WITH timed AS NOT MATERIALIZED (
            SELECT due, id, key, touched FROM qb_events INDEXED BY qb_events_due WHERE entities = ?1 AND status = 'timed')
        SELECT * FROM timed WHERE due = ?2 AND id > ?3 UNION ALL SELECT * FROM timed WHERE due > ?2 ORDER BY due, id",
    )?;
    let (mut rows, mut page) = (
        select.query(params![entities, due.0, id])?,
        Vec::<Timed>::new(),
    );
    while page.len() < PAGE_LEN
        && page.last().is_none_or(|last| last.due <= until)
        && let Some(row) = rows.next()?
    {
        page.push(Timed {
            due: Timestamp(row.get(0)?),
            id: row.get(1)?,
            key: key(row, 2)?,
            touched: Timestamp(row.get(3)?),
        });
    }
    Ok(page)
}

pub fn set_aside(connection: &Connection, after: EventId) -> Result<Vec<EventRow>> {
    let select = concat!(
        select_event_rows!(),
        " INDEXED BY qb_events_set_aside WHERE cause IS NOT NULL AND id > ?1 ORDER BY id"
    );
    page_of_rows(
        connection
            .prepare_cached(select)?
            .query_map([after], event_row)?,
    )
}
