//! The statements that read states and events.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::connection::Connection;
use super::failure::Failure;
use super::floors::Floors;
use super::rows::Rows;
use crate::database::clock::Timestamp;
use crate::database::read::{Found, Head, PAGE_BYTES, PAGE_LEN, Page, Query, Read};
use crate::database::rows::{EntityName, EventId, EventRow, Schedule, State, Status, StoredEvent};
use crate::entity::Key;

/// The rows of the entity `w`.
macro_rules! own {
    () => {
        " WHERE (entities, shard, key) = (w.entities, w.shard, w.key) "
    };
}

/// How much the earlier rows hold in a column. It reads no value.
macro_rules! bytes_before {
    ($column:literal, $order:literal) => {
        concat!(
            "sum(octet_length(",
            $column,
            ")) OVER (ORDER BY ",
            $order,
            " ROWS UNBOUNDED PRECEDING) - octet_length(",
            $column,
            ")"
        )
    };
}

pub(super) use {bytes_before, own};

/// One row for each read, whose `query` is as in `Query`. Once there are `$6` bytes of states, all but small ones are NULL.
const OVERVIEW: &str = concat!(
    "SELECT (SELECT true FROM qb_events", own!(), "AND ", is_waiting!(), " ORDER BY sender LIMIT 1) IS NOT NULL,
        CASE WHEN query <> 'load' THEN (SELECT id FROM qb_events", own!(), "AND status = 'ready' AND id >= floor ORDER BY id NULLS FIRST LIMIT 1) END,
        CASE WHEN query = 'progress' THEN (SELECT id FROM qb_events", own!(), "AND status = 'ready' AND id >= floor ORDER BY id DESC NULLS LAST LIMIT 1) END,
        CASE WHEN query = 'load' THEN ARRAY(WITH RECURSIVE wires (name) AS (
            SELECT '' COLLATE \"C\" UNION ALL SELECT next.* FROM wires, LATERAL (
                SELECT wire FROM qb_events", own!(), "AND status = 'postponed' AND wire > name ORDER BY wire LIMIT 1) next)
            SELECT name FROM wires OFFSET 1) END,
        revision, version,
        CASE WHEN octet_length(state) <= 4096 OR ", bytes_before!("state", "w.place"), " < $6 THEN state END,
        w.place
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::text[], $5::bigint[]) WITH ORDINALITY w (entities, shard, key, query, floor, place)
    LEFT JOIN LATERAL (SELECT revision, version, state FROM qb_state", own!(), "AND query = 'load' OFFSET 0) s ON true"
);

/// A page for each entity, and the next event. `event` is NULL once a page has `$7` bytes, or all have `$8`.
macro_rules! pages {
    ($argument:literal, $condition:literal, $order:literal) => {
        concat!(
            "SELECT ",
            event_columns!(),
            ", CASE WHEN ",
            bytes_before!("event", "w.place"),
            " < $8 THEN event END, w.place
            FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::",
            $argument,
            "[]) WITH ORDINALITY w (entities, shard, key, argument, place),
            LATERAL (SELECT ",
            event_columns!(),
            ", CASE WHEN ",
            bytes_before!("event", $order),
            " < $7 THEN event END AS event
                FROM qb_events",
            own!(),
            "AND ",
            $condition,
            " AND id NOT IN (SELECT unnest($5::bigint[])) ORDER BY ",
            $order,
            " LIMIT $6) e"
        )
    };
}

const READY: &str = pages!(
    "bigint",
    "status = 'ready' AND id >= argument",
    "id NULLS FIRST"
);
const TIMED: &str = pages!("bigint", "status = 'timed' AND due <= argument", "due, id");
const POSTPONED: &str = pages!(
    "text",
    "status = 'postponed' AND wire = argument",
    "id NULLS FIRST"
);

fn text(row: &Row, column: usize) -> Result<Option<Arc<str>>, Failure> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into()))
}

pub fn key(row: &Row, column: usize) -> Result<Key, Failure> {
    Ok(Key::from(&*String::from_utf8_lossy(row.try_get(column)?)))
}

/// The last column counts from 1.
pub fn place(row: &Row) -> Result<usize, Failure> {
    Ok(row.try_get::<_, i64>(row.len() - 1)? as usize - 1)
}

/// From the first seven of `event_columns`.
fn head(row: &Row) -> Result<Head, Failure> {
    let schedule = Schedule {
        status: Status::named(row.try_get(0)?),
        due: Timestamp(row.try_get(1)?),
        touched: Timestamp(row.try_get(2)?),
        tries: row.try_get::<_, i64>(3)? as u32,
        crashes: row.try_get::<_, i64>(4)? as u32,
    };
    Ok(Head {
        schedule,
        id: row.try_get(5)?,
        sent: Timestamp(row.try_get(6)?),
    })
}

fn event(row: &Row) -> Result<StoredEvent, Failure> {
    let Head { id, sent, schedule } = head(row)?;
    Ok(StoredEvent {
        id,
        sent,
        schedule,
        sender: text(row, 7)?,
        reminder: text(row, 8)?,
        asker: row.try_get::<_, Option<&str>>(9)?.map(Arc::from),
        wire: row.try_get::<_, &str>(10)?.into(),
        period: row.try_get(11)?,
        trace: row.try_get::<_, Option<&str>>(12)?.map(Arc::from),
        json: row.try_get::<_, &str>(13)?.as_bytes().into(),
    })
}

fn pages(rows: &[Row], count: usize) -> Result<std::vec::IntoIter<Page>, Failure> {
    let mut pages: Vec<_> = (0..count).map(|_| Page::default()).collect();
    for row in rows {
        let page = &mut pages[place(row)?];
        if page.events.len() == PAGE_LEN || row.try_get::<_, Option<&str>>(13)?.is_none() {
            page.has_more = true;
        } else {
            page.events.push(event(row)?);
        }
    }
    Ok(pages.into_iter())
}

/// In one round trip. An answer is `None` if the earlier ones have used up `max_bytes`. They are of one name, since the
/// events of two may share an id.
pub async fn find(
    connection: &Connection,
    reads: &[Read],
    now: Timestamp,
    max_bytes: usize,
    floors: &Mutex<Floors>,
) -> Result<Vec<Option<Found>>, Failure> {
    let mut all = Rows::<(Vec<&str>, Vec<EventId>)>::default();
    let [mut ready, mut due] = [(); 2].map(|()| Rows::<(Vec<i64>,)>::default());
    let mut postponed = Rows::<(Vec<&str>,)>::default();
    for Read { entity, query, .. } in reads {
        let floor = floors.lock().of(entity);
        match query {
            Query::Load | Query::Due => {
                ready.push(entity, (floor,));
                due.push(entity, (now.0,));
            }
            Query::Postponed(wire) => postponed.push(entity, (&**wire,)),
            Query::Progress(_) | Query::Records(_) => {}
        }
        let name = match query {
            Query::Load => "load",
            Query::Progress(_) => "progress",
            Query::Due | Query::Postponed(_) | Query::Records(_) => "events",
        };
        all.push(entity, (name, floor));
    }
    let skip: Vec<_> = reads.iter().flat_map(|read| &read.skip).collect();
    let (rows, page_bytes) = (
        PAGE_LEN as i64 + 1,
        (max_bytes / reads.len()).clamp(1, PAGE_BYTES) as i64,
    );
    let (max_bytes, max_event_bytes) = (max_bytes as i64, 2 * max_bytes as i64);
    let limits: [&(dyn ToSql + Sync); 4] = [&skip, &rows, &page_bytes, &max_event_bytes];
    let [ready_params, due_params, postponed_params] =
        [ready.params(), due.params(), postponed.params()]
            .map(|params| [&params[..], &limits].concat());
    let all_params = [&all.params()[..], &[&max_bytes]].concat();
    let mut steps = vec![
        (READY, &ready_params[..]),
        (TIMED, &due_params),
        (OVERVIEW, &all_params),
    ];
    steps.extend((!postponed.is_empty()).then_some((POSTPONED, &postponed_params[..])));
    let mut answers = connection.pipeline(&steps).await?;
    answers.resize_with(4, Vec::new);
    answers[2].sort_by_key(|row| place(row).ok());
    let (mut ready, mut timed, mut postponed) = (
        pages(&answers[0], reads.len())?,
        pages(&answers[1], reads.len())?,
        pages(&answers[3], reads.len())?,
    );
    let find = |(read, row): (&Read, &Row)| {
        let next = |pages: &mut std::vec::IntoIter<Page>| pages.next().unwrap_or_default();
        let page = match read.query {
            Query::Load | Query::Due => Page::merge(next(&mut ready), next(&mut timed)),
            Query::Postponed(_) => next(&mut postponed),
            Query::Progress(_) | Query::Records(_) => Page::default(),
        };
        if page.has_more && page.events.is_empty() {
            return Ok(None);
        }
        if !matches!(read.query, Query::Load) {
            floors.lock().raise(&read.entity, row.try_get(1)?);
        }
        let state = match (row.try_get(4)?, row.try_get::<_, Option<&str>>(6)?) {
            (Some(revision), Some(json)) => Some(State {
                revision,
                version: row.try_get(5)?,
                json: json.into(),
            }),
            (Some(_), None) => return Ok(None),
            (None, _) => None,
        };
        let wires: Option<Vec<&str>> = row.try_get(3)?;
        Ok(Some(Found {
            state,
            page,
            postponed: wires.into_iter().flatten().map(Arc::from).collect(),
            ready: Option::zip(row.try_get(1)?, row.try_get(2)?),
            has_waiting: row.try_get(0)?,
            ..Found::default()
        }))
    };
    reads.iter().zip(&answers[2]).map(find).collect()
}

pub async fn heads(
    connection: &Connection,
    senders: &[(EntityName, Arc<str>)],
) -> Result<Vec<Option<Head>>, Failure> {
    let select = concat!(
        "SELECT e.*, w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[]) WITH ORDINALITY w (entities, shard, key, sender, place),
        LATERAL (SELECT ", event_columns!(), " FROM qb_events", own!(), "AND sender = w.sender AND ", is_waiting!(), " ORDER BY id NULLS FIRST LIMIT 1) e"
    );
    let (mut rows, mut heads) = (Rows::<(Vec<&[u8]>,)>::default(), vec![None; senders.len()]);
    for (entity, sender) in senders {
        rows.push(entity, (sender.as_bytes(),));
    }
    for row in connection.query(select, &rows.params()).await? {
        heads[place(&row)?] = Some(head(&row)?);
    }
    Ok(heads)
}

/// Events that came from another store may share an id with those of other entities.
pub async fn set_aside(
    connection: &Connection,
    (id, entities): (EventId, &str),
) -> Result<Vec<EventRow>, Failure> {
    let select = concat!(
        "SELECT * FROM (SELECT ", event_columns!(), ", event, entities, key, cause, ", bytes_before!("event", "id, entities"), " AS bytes
        FROM qb_events WHERE cause IS NOT NULL AND (id, entities) > ($1, $2) ORDER BY id, entities LIMIT $3) page WHERE bytes < $4"
    );
    let rows = connection
        .query(
            select,
            &[&id, &entities, &(PAGE_LEN as i64), &(PAGE_BYTES as i64)],
        )
        .await?;
    rows.iter().map(event_row).collect()
}

/// From `event_columns`, and then `event, entities, key, cause`.
pub fn event_row(row: &Row) -> Result<EventRow, Failure> {
    let entity = EntityName {
        entities: row.try_get::<_, &str>(14)?.into(),
        key: key(row, 15)?,
    };
    Ok(EventRow {
        event: event(row)?,
        entity,
        cause: text(row, 16)?,
    })
}
