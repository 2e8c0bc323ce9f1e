//! The statements that read states and events.

use std::sync::Arc;

use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::connection::Connection;
use super::failure::Failure;
use super::rows::Rows;
use super::schema::shard_of;
use crate::entity::Key;
use crate::store::backend::Timed;
use crate::store::clock::Timestamp;
use crate::store::read::{Found, Head, PAGE_BYTES, PAGE_LEN, Page, Query, Read};
use crate::store::rows::{EntityName, EventId, EventRow, Schedule, State, Status, StoredEvent};

/// The rows of the entity `w`.
macro_rules! own {
    () => {
        " WHERE (entities, shard, key) = (w.entities, w.shard, w.key) "
    };
}

/// One row for each read, whose `query` is as in `Query`. A state of over `$5` bytes is NULL.
const OVERVIEW: &str = concat!(
    "SELECT (SELECT true FROM qb_events", own!(), "AND ", is_waiting!(), " ORDER BY sender LIMIT 1) IS NOT NULL,
        CASE WHEN query = 'progress' THEN (SELECT id FROM qb_events", own!(), "AND status = 'ready' ORDER BY id NULLS FIRST LIMIT 1) END,
        CASE WHEN query = 'progress' THEN (SELECT id FROM qb_events", own!(), "AND status = 'ready' ORDER BY id DESC NULLS LAST LIMIT 1) END,
        CASE WHEN query = 'load' THEN ARRAY(WITH RECURSIVE wires (name) AS (
            SELECT '' COLLATE \"C\" UNION ALL SELECT next.* FROM wires, LATERAL (
                SELECT wire FROM qb_events", own!(), "AND status = 'postponed' AND wire > name ORDER BY wire LIMIT 1) next)
            SELECT name FROM wires OFFSET 1) END,
        s.*, w.place
    FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::text[]) WITH ORDINALITY w (entities, shard, key, query, place)
    LEFT JOIN LATERAL (SELECT revision, version, CASE WHEN octet_length(state) <= $5 THEN state END
        FROM qb_state", own!(), "AND query = 'load' OFFSET 0) s ON true"
);

/// A page for each entity, and the next event. `event` is NULL once a page has `$7` bytes.
macro_rules! pages {
    ($argument:literal, $condition:literal, $order:literal) => {
        concat!(
            "SELECT e.*, w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::",
            $argument,
            "[])
                WITH ORDINALITY w (entities, shard, key, argument, place),
            LATERAL (SELECT ",
            event_columns!(),
            ",
                CASE WHEN sum(octet_length(event)) OVER (ORDER BY ",
            $order,
            " ROWS UNBOUNDED PRECEDING) - octet_length(event) < $7 THEN event END
                FROM qb_events",
            own!(),
            "AND ",
            $condition,
            " AND id <> ALL ($5) ORDER BY ",
            $order,
            " LIMIT $6) e"
        )
    };
}

const READY: &str = pages!("bigint", "status = 'ready'", "id NULLS FIRST");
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

fn key(row: &Row, column: usize) -> Result<Key, Failure> {
    Ok(Key::from(&*String::from_utf8_lossy(row.try_get(column)?)))
}

/// The last column counts from 1.
fn place(row: &Row) -> Result<usize, Failure> {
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
        json: row.try_get::<_, &str>(11)?.as_bytes().into(),
    })
}

fn pages(rows: &[Row], count: usize) -> Result<std::vec::IntoIter<Page>, Failure> {
    let mut pages: Vec<_> = (0..count).map(|_| Page::default()).collect();
    for row in rows {
        let page = &mut pages[place(row)?];
        if page.events.len() == PAGE_LEN || row.try_get::<_, Option<&str>>(11)?.is_none() {
            page.has_more = true;
        } else {
            page.events.push(event(row)?);
        }
    }
    Ok(pages.into_iter())
}

/// In one round trip. Their pages share the bytes of a few. The answer to a load of a larger state than `max_state_bytes`
/// is `None`. They are of one name, since the events of two may share an id.
pub async fn find(
    connection: &Connection,
    reads: &[Read],
    now: Timestamp,
    max_state_bytes: i32,
) -> Result<Vec<Option<Found>>, Failure> {
    let mut all = Rows::<(Vec<&str>,)>::default();
    let (mut due, mut postponed) = (
        Rows::<(Vec<i64>,)>::default(),
        Rows::<(Vec<&str>,)>::default(),
    );
    for Read { entity, query, .. } in reads {
        match query {
            Query::Load | Query::Due => due.push(entity, (now.0,)),
            Query::Postponed(wire) => postponed.push(entity, (&**wire,)),
            Query::Progress(_) => {}
        }
        let name = match query {
            Query::Load => "load",
            Query::Progress(_) => "progress",
            Query::Due | Query::Postponed(_) => "events",
        };
        all.push(entity, (name,));
    }
    let skip: Vec<_> = reads.iter().flat_map(|read| &read.skip).collect();
    let (rows, bytes) = (
        PAGE_LEN as i64 + 1,
        PAGE_BYTES.min(4 * PAGE_BYTES / reads.len()) as i64,
    );
    let limits: [&(dyn ToSql + Sync); 3] = [&skip, &rows, &bytes];
    let (due_params, postponed_params) = (
        [&due.params()[..], &limits].concat(),
        [&postponed.params()[..], &limits].concat(),
    );
    let all_params = [&all.params()[..], &[&max_state_bytes]].concat();
    let mut steps = vec![
        (READY, &due_params[..]),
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
            Query::Progress(_) => Page::default(),
        };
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
    entity: &EntityName,
    senders: &[Arc<str>],
) -> Result<Vec<Option<Head>>, Failure> {
    let select = concat!(
        "SELECT e.*, w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[]) WITH ORDINALITY w (entities, shard, key, sender, place),
        LATERAL (SELECT ", event_columns!(), " FROM qb_events", own!(), "AND sender = w.sender AND ", is_waiting!(), " ORDER BY id NULLS FIRST LIMIT 1) e"
    );
    let (mut rows, mut heads) = (Rows::<(Vec<&[u8]>,)>::default(), vec![None; senders.len()]);
    for sender in senders {
        rows.push(entity, (sender.as_bytes(),));
    }
    for row in connection.query(select, &rows.params()).await? {
        heads[place(&row)?] = Some(head(&row)?);
    }
    Ok(heads)
}

/// In order of shard, and then of key.
pub async fn keys_with(
    connection: &Connection,
    status: Status,
    entities: &str,
    after: Option<&Key>,
    shards: Option<Vec<i16>>,
) -> Result<Vec<Key>, Failure> {
    // Each step jumps to the next key, however many events the last one has.
    macro_rules! keys_with {
        ($status:literal) => {
            concat!(
                "WITH RECURSIVE keys (shard, key) AS (
                    SELECT $2::smallint, $3::bytea
                    UNION ALL
                    SELECT next.* FROM keys, LATERAL (
                        SELECT shard, key FROM qb_events WHERE entities = $1 AND (shard, key) > (keys.shard, keys.key)
                        AND status = '", $status, "' AND ($5::smallint[] IS NULL OR shard = ANY ($5)) ORDER BY shard, key LIMIT 1) next)
                SELECT key FROM keys OFFSET 1 LIMIT $4"
            )
        };
    }
    let select = if status == Status::Ready {
        keys_with!("ready")
    } else {
        keys_with!("postponed")
    };
    let (shard, after) = after.map_or((-1, &[][..]), |key| (shard_of(key), key.as_bytes()));
    let rows = connection
        .query(
            select,
            &[&entities, &shard, &after, &(PAGE_LEN as i64), &shards],
        )
        .await?;
    rows.iter().map(|row| key(row, 0)).collect()
}

pub async fn timed(
    connection: &Connection,
    entities: &str,
    (due, id): (Timestamp, EventId),
    until: Timestamp,
    shards: Option<Vec<i16>>,
) -> Result<Vec<Timed>, Failure> {
    // A host of a cluster scans again every second, and must not read through all the later reminders of the others.
    let until = shards.as_ref().map_or(Timestamp::NEVER, |_| {
        until.after(std::time::Duration::from_secs(3))
    });
    let select = "SELECT due, id, key, touched FROM qb_events
        WHERE entities = $1 AND status = 'timed' AND due > 0 AND (due, id) > ($2, $3) AND due <= $5
        AND ($6::smallint[] IS NULL OR shard = ANY ($6)) ORDER BY due, id LIMIT $4";
    let rows = connection
        .query(
            select,
            &[
                &entities,
                &due.0,
                &id,
                &(PAGE_LEN as i64),
                &until.0,
                &shards,
            ],
        )
        .await?;
    let read = |row: &Row| {
        Ok(Timed {
            due: Timestamp(row.try_get(0)?),
            id: row.try_get(1)?,
            key: key(row, 2)?,
            touched: Timestamp(row.try_get(3)?),
        })
    };
    rows.iter().map(read).collect()
}

/// Events that came from another store may share an id with those of other entities.
pub async fn set_aside(
    connection: &Connection,
    (id, entities): (EventId, &str),
) -> Result<Vec<EventRow>, Failure> {
    let select = concat!(
        "SELECT ",
        event_columns!(),
        ", event, entities, key, cause FROM qb_events
        WHERE cause IS NOT NULL AND (id, entities) > ($1, $2) ORDER BY id, entities LIMIT $3"
    );
    let rows = connection
        .query(select, &[&id, &entities, &(PAGE_LEN as i64)])
        .await?;
    let read = |row: &Row| {
        let entity = EntityName {
            entities: row.try_get::<_, &str>(12)?.into(),
            key: key(row, 13)?,
        };
        Ok(EventRow {
            event: event(row)?,
            entity,
            cause: text(row, 14)?,
        })
    };
    rows.iter().map(read).collect()
}
