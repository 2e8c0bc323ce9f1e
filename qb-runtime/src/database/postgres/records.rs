//! The statements for records, and for the indexes among them.

use std::ops::Range;
use std::sync::LazyLock;

use tokio_postgres::Row;

use super::commit::Step;
use super::connection::Connection;
use super::failure::Failure;
use super::read::{bytes_before, key, own, place};
use super::rows::{Bytes, Rows};
use crate::database::read::{PAGE_LEN, ROUND_BYTES};
use crate::database::records::{
    IDS, Listed, Listing, Path, RecordPage, RecordQuery, Refresh, StoredRecord, starting_with,
};
use crate::database::rows::{EntityName, State};
use crate::database::write::Write;
use crate::entity::Key;

/// With `path, rank, value`.
pub type Records<'a> = Rows<'a, (Vec<&'a [u8]>, Bytes<'a>, Vec<&'a str>)>;
/// With the first path, and the first beyond.
type Ranges<'a> = Rows<'a, (Vec<&'a [u8]>, Vec<&'a [u8]>)>;

macro_rules! in_ranges {
    ($test:literal) => {
        concat!(
            " WHERE ctid = ANY (ARRAY(SELECT r.ctid FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[], $5::bytea[])
            w (entities, shard, key, low, high), LATERAL (SELECT ctid FROM qb_records", own!(), "AND ", $test, " OFFSET 0) r))"
        )
    };
}

macro_rules! or_replace {
    () => {
        " ON CONFLICT (entities, shard, key, path) DO UPDATE SET rank = excluded.rank, value = excluded.value"
    };
}

/// For the parameters of a `Listing`.
macro_rules! ranked {
    () => {
        " FROM qb_records WHERE entities = $1 AND rank IS NOT NULL AND (rank, key) >= ($2, $4) AND rank < $3 ORDER BY rank, key LIMIT $5"
    };
}

/// Keys are in order only within a shard.
macro_rules! keys {
    () => {
        " FROM generate_series(0, 255) shards (number), LATERAL (SELECT key FROM qb_state
            WHERE (entities, shard) = ($1, number::smallint) AND key >= $2 AND key < $3 AND $4::bytea IS NOT NULL ORDER BY key LIMIT $5) s"
    };
}

const ERASE: &str = concat!(
    "UPDATE qb_records SET value = ''",
    in_ranges!("path >= low AND path < high")
);
const CLEAR: &str = concat!(
    "DELETE FROM qb_records",
    in_ranges!("path >= low AND path < high")
);
const DELETE: &str = concat!("DELETE FROM qb_records", in_ranges!("path = low"));
pub const PUT_RECORDS: &str = concat!(
    "INSERT INTO qb_records SELECT * FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[], $5::bytea[], $6::text[])",
    or_replace!()
);

/// What a commit does to records, by kind of statement.
#[derive(Default)]
pub struct Changes<'a> {
    erased: Ranges<'a>,
    cleared: Ranges<'a>,
    deleted: Ranges<'a>,
    put: Records<'a>,
}

impl<'a> Changes<'a> {
    pub fn add(
        &mut self,
        Write {
            entity, changes, ..
        }: &'a Write,
    ) {
        static ALL_IDS: LazyLock<Range<Path>> = LazyLock::new(|| starting_with(IDS));
        if changes.forgets {
            self.erased
                .push(entity, (&ALL_IDS.start[..], &ALL_IDS.end[..]));
        }
        for paths in &changes.records.cleared {
            self.cleared
                .push(entity, (&paths.start[..], &paths.end[..]));
        }
        for (path, record) in &changes.records.changed {
            match record {
                Some(record) => self
                    .put
                    .push(entity, (&path[..], record.rank.as_deref(), &*record.value)),
                None => self.deleted.push(entity, (&path[..], &[][..])),
            }
        }
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let ranges = [
            (ERASE, &self.erased),
            (CLEAR, &self.cleared),
            (DELETE, &self.deleted),
        ];
        let ranges = ranges
            .into_iter()
            .filter(|(_, rows)| !rows.is_empty())
            .map(|(sql, rows)| (sql, rows.params()));
        ranges.chain((!self.put.is_empty()).then(|| (PUT_RECORDS, self.put.params())))
    }
}

pub async fn read(
    connection: &Connection,
    queries: &[(EntityName, RecordQuery)],
    max_bytes: usize,
) -> Result<Vec<RecordPage>, Failure> {
    // A page, and one more record. Values are NULL once the page has `$8` bytes.
    let select = concat!(
        "SELECT r.*, w.place FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bytea[], $5::bytea[], $6::bigint[], $7::boolean[])
            WITH ORDINALITY w (entities, shard, key, low, high, count, has_values, place),
        LATERAL (SELECT path, rank, CASE WHEN NOT has_values THEN '' WHEN ", bytes_before!("value", "path"), " < $8 THEN value END
            FROM qb_records", own!(), "AND path >= low AND path < high ORDER BY path LIMIT count + 1) r"
    );
    let mut rows = Rows::<(Vec<&[u8]>, Vec<&[u8]>, Vec<i64>, Vec<bool>)>::default();
    for (
        entity,
        RecordQuery {
            paths,
            limit,
            has_values,
        },
    ) in queries
    {
        rows.push(
            entity,
            (&paths.start[..], &paths.end[..], *limit as i64, *has_values),
        );
    }
    let (max_bytes, mut pages) = (
        max_bytes as i64,
        Vec::from_iter(queries.iter().map(|_| RecordPage::default())),
    );
    for row in connection
        .query(select, &[&rows.params()[..], &[&max_bytes]].concat())
        .await?
    {
        let (page, limit) = (&mut pages[place(&row)?], queries[place(&row)?].1.limit);
        match row
            .try_get::<_, Option<&str>>(2)?
            .filter(|_| page.records.len() < limit)
        {
            Some(value) => page.records.push(StoredRecord {
                path: row.try_get(0)?,
                rank: row.try_get(1)?,
                value: value.into(),
            }),
            None => page.has_more = true,
        }
    }
    Ok(pages)
}

async fn query(
    connection: &Connection,
    sql: &'static str,
    listing: &Listing,
    limit: Option<usize>,
) -> Result<Vec<Row>, Failure> {
    let (
        Listing {
            entities,
            ranks,
            first_key,
            ..
        },
        limit,
    ) = (listing, limit.map(|limit| limit as i64));
    connection
        .query(
            sql,
            &[&&**entities, &ranks.start, &ranks.end, first_key, &limit],
        )
        .await
}

pub async fn list(connection: &Connection, listing: &Listing) -> Result<Vec<Listed>, Failure> {
    let select = match listing.is_of_records {
        true => concat!("SELECT rank, key", ranked!()),
        false => concat!("SELECT key, key", keys!(), " ORDER BY s.key LIMIT $5"),
    };
    let listed = |row: &Row| {
        Ok(Listed {
            rank: row.try_get(0)?,
            key: key(row, 1)?,
        })
    };
    query(connection, select, listing, Some(listing.limit))
        .await?
        .iter()
        .map(listed)
        .collect()
}

pub async fn count(connection: &Connection, listing: &Listing) -> Result<u64, Failure> {
    let select = match listing.is_of_records {
        true => concat!("SELECT count(*) FROM (SELECT", ranked!(), ") r"),
        false => concat!("SELECT count(*)", keys!()),
    };
    Ok(query(connection, select, listing, None).await?[0]
        .try_get::<_, i64>(0)?
        .unsigned_abs())
}

pub async fn delete_listed(connection: &Connection, listing: &Listing) -> Result<usize, Failure> {
    let delete = concat!(
        "DELETE FROM qb_records WHERE ctid = ANY (ARRAY(SELECT ctid",
        ranked!(),
        " FOR UPDATE SKIP LOCKED)) RETURNING 1"
    );
    Ok(query(connection, delete, listing, Some(listing.limit))
        .await?
        .len())
}

pub async fn index_sets(connection: &Connection, entities: &str) -> Result<Vec<String>, Failure> {
    let select = "SELECT ARRAY(WITH RECURSIVE sets (name) AS (
        (SELECT indexes FROM qb_state WHERE entities = $1 AND indexes >= '' ORDER BY indexes LIMIT 1)
        UNION ALL SELECT next.* FROM sets, LATERAL (
            SELECT indexes FROM qb_state WHERE entities = $1 AND indexes >= '' AND indexes > name ORDER BY indexes LIMIT 1) next)
        SELECT name FROM sets)";
    connection.value(select, &[&entities]).await
}

pub async fn states_with(
    connection: &Connection,
    entities: &str,
    indexes: &str,
) -> Result<Vec<(Key, State)>, Failure> {
    let select = concat!(
        "SELECT * FROM (SELECT key, revision, version, state, ", bytes_before!("state", "indexes"), " AS bytes FROM (SELECT * FROM qb_state
            WHERE entities = $1 AND indexes >= '' AND indexes BETWEEN $2 AND $2 ORDER BY indexes LIMIT $3) s) page WHERE bytes < $4"
    );
    let state = |row: &Row| {
        let state = State {
            revision: row.try_get(1)?,
            version: row.try_get(2)?,
            json: row.try_get::<_, &str>(3)?.into(),
        };
        Ok((key(row, 0)?, state))
    };
    let rows = connection
        .query(
            select,
            &[
                &entities,
                &indexes,
                &(PAGE_LEN as i64),
                &(ROUND_BYTES as i64),
            ],
        )
        .await?;
    rows.iter().map(state).collect()
}

/// In one statement that waits for no lock, so it keeps no commit waiting for long.
pub async fn refresh(connection: &Connection, states: &[Refresh]) -> Result<Vec<bool>, Failure> {
    let refresh = concat!(
        "WITH stale AS (SELECT w.*, s.* FROM unnest($1::text[], $2::smallint[], $3::bytea[], $4::bigint[], $5::text[], $6::text[], $7::text[])
            WITH ORDINALITY w (entities, shard, key, made_from, old, new, value, place),
            LATERAL (SELECT ctid AS tid, revision FROM qb_state", own!(), "AND indexes = w.old FOR UPDATE SKIP LOCKED) s),
        marked AS (UPDATE qb_state SET indexes = stale.new FROM stale WHERE qb_state.ctid = stale.tid AND stale.revision = made_from),
        put AS (INSERT INTO qb_records SELECT entities, shard, key, path, rank, value
            FROM unnest($8::bigint[], $9::bytea[], $10::bytea[]) e (place, path, rank) JOIN stale USING (place)",
            or_replace!(), " WHERE qb_records.value <= excluded.value)
        SELECT place FROM stale"
    );
    let mut rows = Rows::<(Vec<i64>, Vec<&str>, Vec<&str>, Vec<String>)>::default();
    let mut entries = <(Vec<i64>, Vec<&[u8]>, Bytes<'_>)>::default();
    for (place, state) in (1..).zip(states) {
        rows.push(
            &state.entity,
            (
                state.revision,
                &*state.old_indexes,
                &*state.new_indexes,
                state.value(),
            ),
        );
        entries.extend(
            state
                .entries
                .iter()
                .map(|(path, rank)| (place, &path[..], rank.as_deref())),
        );
    }
    let mut are_written = vec![false; states.len()];
    for row in connection
        .query(
            refresh,
            &[&rows.params()[..], &[&entries.0, &entries.1, &entries.2]].concat(),
        )
        .await?
    {
        are_written[place(&row)?] = true;
    }
    Ok(are_written)
}
