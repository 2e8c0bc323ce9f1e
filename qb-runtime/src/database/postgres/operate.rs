//! The statements for what an operator looks at.

use std::ops::Range;

use super::connection::Connection;
use super::failure::Failure;
use super::read::{event_row, key};
use crate::database::backend::{Backlog, MAX_COUNT};
use crate::database::clock::Timestamp;
use crate::database::read::PAGE_LEN;
use crate::database::records::Path;
use crate::database::rows::{EntityName, EventRow, shard_of};

pub async fn names(connection: &Connection) -> Result<Vec<String>, Failure> {
    // A cluster leaves its names only in its rows. Each step jumps to the next name.
    macro_rules! names_in {
        ($table:literal, $condition:literal) => {
            concat!(
                " UNION (WITH RECURSIVE names (name) AS (SELECT '' COLLATE \"C\" UNION ALL SELECT next.* FROM names, LATERAL (SELECT entities FROM ",
                $table, " WHERE entities > name AND ", $condition, " ORDER BY entities LIMIT 1) next) SELECT name FROM names OFFSET 1)"
            )
        };
    }
    let select = concat!(
        "SELECT ARRAY(SELECT name FROM qb_entities UNION SELECT entities FROM qb_hosts",
        names_in!("qb_state", "true"),
        names_in!("qb_records", "true"),
        names_in!("qb_events", "status = 'ready'"),
        names_in!("qb_events", "status = 'timed'"),
        " ORDER BY 1)"
    );
    connection.value(select, &[]).await
}

pub async fn backlog(
    connection: &Connection,
    entities: &str,
    now: Timestamp,
) -> Result<Backlog, Failure> {
    macro_rules! count {
        ($($condition:tt)*) => {
            concat!(", (SELECT count(*) FROM (SELECT FROM qb_events WHERE entities = $1 AND ", $($condition)*, " LIMIT $3) e)")
        };
    }
    let counts = concat!(
        "WITH due AS ((SELECT key, greatest(due, touched) AS since FROM qb_events WHERE entities = $1 AND status = 'timed' AND due > 0 AND due <= $2 ORDER BY due, id LIMIT $3)
            UNION ALL (SELECT key, touched FROM qb_events WHERE entities = $1 AND status = 'ready' ORDER BY shard, key LIMIT $3) LIMIT $3)
        SELECT count(*), (SELECT key FROM due WHERE since = (SELECT min(since) FROM due) LIMIT 1), min(since)",
        count!(is_waiting!(), " ORDER BY shard, key, sender"),
        count!("status = 'unknown' ORDER BY wire"),
        count!("cause IS NOT NULL ORDER BY shard, key"),
        " FROM due"
    );
    let example = concat!(
        "SELECT ",
        shown_columns!(),
        " FROM qb_events WHERE entities = $1 AND cause IS NOT NULL ORDER BY shard, key LIMIT 1"
    );
    let answers = connection
        .pipeline(&[
            (counts, &[&entities, &now.0, &(MAX_COUNT as i64)]),
            (example, &[&entities]),
        ])
        .await?;
    let row = &answers[0][0];
    let count = |column: usize| row.try_get(column).map(i64::unsigned_abs);
    let since: Option<i64> = row.try_get(2)?;
    Ok(Backlog {
        due: count(0)?,
        oldest_due: since
            .map(|since| key(row, 1).map(|key| (key, Timestamp(since))))
            .transpose()?,
        blocked: count(3)?,
        unhandled: count(4)?,
        set_aside: count(5)?,
        set_aside_example: answers[1].first().map(event_row).transpose()?,
    })
}

pub async fn events_of(
    connection: &Connection,
    entity: &EntityName,
) -> Result<Vec<EventRow>, Failure> {
    macro_rules! queue {
        ($($condition:tt)*) => {
            concat!("(SELECT ", shown_columns!(), " FROM qb_events WHERE (entities, shard, key) = ($1, $2, $3) AND ", $($condition)*, " LIMIT $4)")
        };
    }
    let select = concat!(
        queue!("status = 'ready' ORDER BY id NULLS FIRST"),
        " UNION ALL ",
        queue!("status = 'timed' ORDER BY due, id"),
        " UNION ALL ",
        queue!("status = 'postponed' ORDER BY wire"),
        " UNION ALL ",
        queue!(is_waiting!(), " ORDER BY sender"),
        " UNION ALL ",
        queue!("reminder IS NOT NULL ORDER BY reminder"),
        " UNION ALL ",
        queue!("cause IS NOT NULL ORDER BY id NULLS FIRST")
    );
    let (entities, key, limit) = (&*entity.entities, &entity.key, PAGE_LEN as i64 + 1);
    let rows = connection
        .query(
            select,
            &[&entities, &shard_of(key), &key.as_bytes(), &limit],
        )
        .await?;
    rows.iter().map(event_row).collect()
}

pub async fn count_records(
    connection: &Connection,
    entity: &EntityName,
    paths: &Range<Path>,
) -> Result<u64, Failure> {
    let count = "SELECT count(*) FROM qb_records WHERE (entities, shard, key) = ($1, $2, $3) AND path >= $4 AND path < $5";
    let (entities, key) = (&*entity.entities, &entity.key);
    connection
        .value(
            count,
            &[
                &entities,
                &shard_of(key),
                &key.as_bytes(),
                &paths.start,
                &paths.end,
            ],
        )
        .await
        .map(i64::unsigned_abs)
}
