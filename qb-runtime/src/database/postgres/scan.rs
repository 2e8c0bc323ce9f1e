//! The statements that look for keys which have events.

use tokio_postgres::Row;

use super::connection::Connection;
use super::failure::Failure;
use super::read::key;
use crate::database::backend::Timed;
use crate::database::clock::Timestamp;
use crate::database::read::PAGE_LEN;
use crate::database::rows::{EventId, Status, shard_of};
use crate::database::scanner::Scan;
use crate::database::scanners::LOOK_AHEAD;
use crate::entity::Key;

pub async fn have_events(
    connection: &Connection,
    scans: &[Scan],
    until: Timestamp,
) -> Result<Vec<bool>, Failure> {
    let select = "SELECT coalesce(
        (SELECT true FROM qb_events WHERE entities = name AND status = 'timed' AND due > 0 AND due <= $3 ORDER BY due, id LIMIT 1),
        (SELECT true FROM qb_events WHERE entities = name AND status = 'ready' ORDER BY shard, key LIMIT 1),
        (SELECT true FROM qb_events WHERE is_new AND entities = name AND status = 'postponed' ORDER BY shard, key LIMIT 1),
        (SELECT true FROM qb_events WHERE is_new AND entities = name AND status = 'unknown' ORDER BY wire LIMIT 1),
        false) FROM unnest($1::text[], $2::boolean[]) WITH ORDINALITY w (name, is_new, place) ORDER BY place";
    let (names, are_new): (Vec<_>, Vec<_>) = scans
        .iter()
        .map(|scan| (&*scan.entities, scan.new_owner_of.is_some()))
        .unzip();
    let rows = connection
        .query(select, &[&names, &are_new, &until.0])
        .await?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

/// In order of shard, and then of key.
pub async fn keys_with(
    connection: &Connection,
    status: Status,
    scan: &Scan,
    after: Option<&Key>,
) -> Result<Vec<Key>, Failure> {
    let (entities, shards) = (&*scan.entities, scan.shards.as_deref());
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
    scan: &Scan,
    (due, id): (Timestamp, EventId),
    until: Timestamp,
) -> Result<Vec<Timed>, Failure> {
    let (entities, shards) = (&*scan.entities, scan.shards.as_deref());
    // A host of a cluster scans again every second, and must not read through all the later reminders of the others.
    let until = shards
        .as_ref()
        .map_or(Timestamp::NEVER, |_| until.after(LOOK_AHEAD));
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
