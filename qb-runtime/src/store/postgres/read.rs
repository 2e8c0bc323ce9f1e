//! The statements that read states and events.

use std::sync::Arc;

use tokio_postgres::Row;

use super::connection::Connection;
use super::failure::Failure;
use super::rows::Names;
use super::schema::shard_of;
use crate::entity::Key;
use crate::store::backend::{
    Delayed, EntityName, EventId, Events, GivenUp, PAGE_BYTES, PAGE_LEN, State, StoredEvent,
};
use crate::store::clock::Timestamp;

/// A state of over `$4` bytes is NULL.
const STATES: &str = "
    SELECT w.place, s.* FROM unnest($1::text[], $2::smallint[], $3::bytea[]) WITH ORDINALITY w (entities, shard, key, place),
    LATERAL (SELECT revision, version, CASE WHEN octet_length(state) <= $4 THEN state END
        FROM qb_state WHERE (entities, shard, key) = (w.entities, w.shard, w.key) OFFSET 0) s";

/// Each entity has at least one row, whose id is NULL if it has no events. `event` is NULL once the page has `$7` bytes.
const EVENTS: &str = "
    SELECT e.*, w.place, cardinality(blocked.senders) > 0
    FROM unnest($1::text[], $2::smallint[], $3::bytea[]) WITH ORDINALITY w (entities, shard, key, place)
    CROSS JOIN LATERAL (SELECT ARRAY(
        SELECT sender FROM qb_events WHERE (entities, shard, key) = (w.entities, w.shard, w.key)
        AND due <> 0 AND due > $4 AND sender IS NOT NULL) AS senders OFFSET 0) blocked
    LEFT JOIN LATERAL (
        SELECT id, sender, reminder, wire,
            CASE WHEN sum(octet_length(event)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - octet_length(event) < $7 THEN event END, tries
        FROM qb_events WHERE (entities, shard, key) = (w.entities, w.shard, w.key)
        AND due <= $4 AND cause IS NULL AND id <> ALL ($5) AND (sender IS NULL OR sender <> ALL (blocked.senders))
        ORDER BY id LIMIT $6) e ON true";

fn names(entities: &[EntityName]) -> Names<'_> {
    let mut names = Names::default();
    for entity in entities {
        names.push(entity, ());
    }
    names
}

fn text(row: &Row, column: usize) -> Result<Option<Arc<str>>, Failure> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into()))
}

fn key(row: &Row, column: usize) -> Result<Key, Failure> {
    Ok(Key::from(&*String::from_utf8_lossy(row.try_get(column)?)))
}

/// From `id, sender, reminder, wire, event, tries`.
fn event(row: &Row) -> Result<StoredEvent, Failure> {
    Ok(StoredEvent {
        id: row.try_get(0)?,
        sender: text(row, 1)?,
        reminder: text(row, 2)?,
        wire: row.try_get::<_, &str>(3)?.into(),
        json: row.try_get::<_, &str>(4)?.as_bytes().into(),
        tries: row.try_get::<_, i64>(5)? as u32,
    })
}

#[derive(Clone)]
pub enum Found {
    State(Option<State>),
    TooLarge,
}

pub async fn states(
    connection: &Connection,
    entities: &[EntityName],
    max_bytes: i32,
) -> Result<Vec<Found>, Failure> {
    let names = names(entities);
    let mut params = names.params();
    params.push(&max_bytes);
    let mut found = vec![Found::State(None); entities.len()];
    for row in connection.query(STATES, &params).await? {
        found[row.try_get::<_, i64>(0)? as usize - 1] = match row.try_get::<_, Option<&str>>(3)? {
            Some(json) => Found::State(Some(State {
                revision: row.try_get(1)?,
                version: row.try_get(2)?,
                json: json.into(),
            })),
            None => Found::TooLarge,
        };
    }
    Ok(found)
}

/// A page for each entity. They share the bytes of a few.
pub async fn events(
    connection: &Connection,
    entities: &[EntityName],
    now: Timestamp,
    skip: &[EventId],
) -> Result<Vec<Events>, Failure> {
    let (names, rows) = (names(entities), PAGE_LEN as i64 + 1);
    let bytes = PAGE_BYTES.min(4 * PAGE_BYTES / entities.len()) as i64;
    let mut params = names.params();
    params.extend([
        &now.0 as _,
        &skip as _,
        &rows as _,
        &bytes as &(dyn tokio_postgres::types::ToSql + Sync),
    ]);
    let mut pages: Vec<_> = entities.iter().map(|_| Events::default()).collect();
    for row in connection.query(EVENTS, &params).await? {
        let page = &mut pages[row.try_get::<_, i64>(6)? as usize - 1];
        page.is_blocked = row.try_get(7)?;
        if row.try_get::<_, Option<EventId>>(0)?.is_none() {
            continue;
        }
        if page.events.len() == PAGE_LEN || row.try_get::<_, Option<&str>>(4)?.is_none() {
            page.has_more = true;
        } else {
            page.events.push(event(&row)?);
        }
    }
    Ok(pages)
}

/// In order of shard, and then of key.
pub async fn keys_with_events(
    connection: &Connection,
    entities: &str,
    after: Option<&Key>,
    shards: Option<Vec<i16>>,
) -> Result<Vec<Key>, Failure> {
    // Each step jumps to the next key, however many events the last one has.
    let select = "
        WITH RECURSIVE keys (shard, key) AS (
            SELECT $2::smallint, $3::bytea
            UNION ALL
            SELECT next.* FROM keys, LATERAL (
                SELECT shard, key FROM qb_events WHERE entities = $1 AND (shard, key) > (keys.shard, keys.key)
                AND due = 0 AND cause IS NULL AND ($5::smallint[] IS NULL OR shard = ANY ($5)) ORDER BY shard, key LIMIT 1) next)
        SELECT key FROM keys OFFSET 1 LIMIT $4";
    let (shard, after) = after.map_or((-1, &[][..]), |key| (shard_of(key), key.as_bytes()));
    let rows = connection
        .query(
            select,
            &[&entities, &shard, &after, &(PAGE_LEN as i64), &shards],
        )
        .await?;
    rows.iter().map(|row| key(row, 0)).collect()
}

pub async fn delayed(
    connection: &Connection,
    entities: &str,
    (due, id): (Timestamp, EventId),
    now: Timestamp,
    shards: Option<Vec<i16>>,
) -> Result<Vec<Delayed>, Failure> {
    // A host of a cluster scans again every second, and must not read through all the later reminders of the others.
    let until = shards
        .as_ref()
        .map_or(i64::MAX, |_| now.after(std::time::Duration::from_secs(3)).0);
    let select = "SELECT due, id, key FROM qb_events WHERE entities = $1 AND due > 0 AND (due, id) > ($2, $3) AND due <= $5
        AND ($6::smallint[] IS NULL OR shard = ANY ($6)) ORDER BY due, id LIMIT $4";
    let rows = connection
        .query(
            select,
            &[&entities, &due.0, &id, &(PAGE_LEN as i64), &until, &shards],
        )
        .await?;
    let read = |row: &Row| {
        Ok(Delayed {
            due: Timestamp(row.try_get(0)?),
            id: row.try_get(1)?,
            key: key(row, 2)?,
        })
    };
    rows.iter().map(read).collect()
}

/// One page. Events that came from another store may share an id with those of other entities.
pub async fn given_up(
    connection: &Connection,
    (id, entities): (EventId, &str),
) -> Result<Vec<GivenUp>, Failure> {
    let select =
        "SELECT id, sender, reminder, wire, event, tries, entities, key, cause FROM qb_events
        WHERE cause IS NOT NULL AND (id, entities) > ($1, $2) ORDER BY id, entities LIMIT $3";
    let rows = connection
        .query(select, &[&id, &entities, &(PAGE_LEN as i64)])
        .await?;
    let read = |row: &Row| {
        Ok(GivenUp {
            event: event(row)?,
            entity: EntityName {
                entities: row.try_get::<_, &str>(6)?.into(),
                key: key(row, 7)?,
            },
            cause: String::from_utf8_lossy(row.try_get(8)?).into_owned(),
        })
    };
    rows.iter().map(read).collect()
}
