//! The statements for records, and for the indexes among them.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::commit::execute;
use super::read::{bytes, key};
use crate::database::read::{PAGE_LEN, ROUND_BYTES};
use crate::database::records::{
    IDS, Listed, Listing, RecordPage, RecordQuery, Refresh, StoredRecord, starting_with,
};
use crate::database::rows::{EntityName, State};
use crate::database::write::Write;
use crate::entity::Key;

macro_rules! in_range {
    () => {
        " WHERE entities = ?1 AND key = ?2 AND path >= ?3 AND path < ?4"
    };
}

macro_rules! put {
    () => {
        "INSERT INTO qb_records VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET rank = ?4, value = ?5"
    };
}

/// For the parameters of a `Listing`.
macro_rules! ranked {
    () => {
        " FROM qb_records INDEXED BY qb_records_by_rank WHERE entities = ?1 AND rank IS NOT NULL AND (rank, key) >= (?2, ?4) AND rank < ?3"
    };
}

macro_rules! keys {
    () => {
        " FROM qb_state WHERE entities = ?1 AND key >= ?2 AND key < ?3 AND ?4 IS NOT NULL"
    };
}

pub fn apply(
    connection: &Connection,
    Write {
        entity, changes, ..
    }: &Write,
) -> Result<()> {
    let (entities, key) = (&entity.entities, entity.key.as_bytes());
    if changes.forgets {
        let ids = starting_with(IDS);
        execute(
            connection,
            concat!("UPDATE qb_records SET value = ''", in_range!()),
            params![entities, key, ids.start, ids.end],
        )?;
    }
    for paths in &changes.records.cleared {
        execute(
            connection,
            concat!("DELETE FROM qb_records", in_range!()),
            params![entities, key, paths.start, paths.end],
        )?;
    }
    for (path, record) in &changes.records.changed {
        let delete = "DELETE FROM qb_records WHERE entities = ?1 AND key = ?2 AND path = ?3";
        match record {
            Some(record) => execute(
                connection,
                put!(),
                params![entities, key, path, record.rank, record.value],
            )?,
            None => execute(connection, delete, params![entities, key, path])?,
        };
    }
    Ok(())
}

/// From `path, rank, value`.
pub fn record(row: &Row<'_>) -> Result<StoredRecord> {
    Ok(StoredRecord {
        path: row.get(0)?,
        rank: row.get(1)?,
        value: bytes(row, 2)?.to_vec(),
    })
}

pub fn read(
    connection: &Connection,
    entity: &EntityName,
    query: &RecordQuery,
    max_bytes: usize,
) -> Result<RecordPage> {
    let select = concat!(
        "SELECT path, rank, CASE WHEN ?5 THEN value ELSE '' END FROM qb_records",
        in_range!(),
        " ORDER BY path"
    );
    let mut select = connection.prepare_cached(select)?;
    let values = params![
        entity.entities,
        entity.key.as_bytes(),
        query.paths.start,
        query.paths.end,
        query.has_values
    ];
    RecordPage::collect(select.query_map(values, record)?, query.limit, max_bytes)
}

pub fn list(connection: &Connection, listing: &Listing) -> Result<Vec<Listed>> {
    let Listing {
        entities,
        ranks,
        first_key,
        ..
    } = listing;
    let mut select = connection.prepare_cached(match listing.is_of_records {
        true => concat!("SELECT rank, key", ranked!(), " ORDER BY rank, key"),
        false => concat!("SELECT key, key", keys!(), " ORDER BY key"),
    })?;
    let listed = |row: &Row<'_>| {
        Ok(Listed {
            rank: row.get(0)?,
            key: key(row, 1)?,
        })
    };
    select
        .query_map(params![entities, ranks.start, ranks.end, first_key], listed)?
        .take(listing.limit)
        .collect()
}

pub fn count(connection: &Connection, listing: &Listing) -> Result<u64> {
    let Listing {
        entities,
        ranks,
        first_key,
        ..
    } = listing;
    let mut select = connection.prepare_cached(match listing.is_of_records {
        true => concat!("SELECT count(*)", ranked!()),
        false => concat!("SELECT count(*)", keys!()),
    })?;
    select.query_one(
        params![entities, ranks.start, ranks.end, first_key],
        |row| row.get(0).map(i64::unsigned_abs),
    )
}

pub fn delete_listed(connection: &Connection, listing: &Listing) -> Result<usize> {
    let Listing {
        entities,
        ranks,
        first_key,
        limit,
        ..
    } = listing;
    let delete = concat!(
        "DELETE FROM qb_records WHERE rowid IN (SELECT rowid",
        ranked!(),
        " LIMIT ?5)"
    );
    execute(
        connection,
        delete,
        params![entities, ranks.start, ranks.end, first_key, *limit as i64],
    )
}

pub fn index_sets(connection: &Connection, entities: &str) -> Result<Vec<String>> {
    let mut next = connection.prepare_cached(
        "SELECT indexes FROM qb_state INDEXED BY qb_state_by_indexes WHERE entities = ?1 AND indexes >= ?2 AND indexes >= '' ORDER BY indexes LIMIT 1",
    )?;
    let (mut sets, mut from) = (Vec::<String>::new(), String::new());
    while let Some(set) = next
        .query_row([entities, &from], |row| row.get(0))
        .optional()?
    {
        from = format!("{set}\x01");
        sets.push(set);
    }
    Ok(sets)
}

pub fn states_with(
    connection: &Connection,
    entities: &str,
    indexes: &str,
) -> Result<Vec<(Key, State)>> {
    let mut select = connection.prepare_cached(
        "SELECT key, revision, version, state FROM qb_state INDEXED BY qb_state_by_indexes WHERE entities = ?1 AND indexes = ?2 AND indexes >= ''",
    )?;
    let (mut rows, mut page, mut page_bytes) = (select.query([entities, indexes])?, Vec::new(), 0);
    while page.len() < PAGE_LEN
        && page_bytes < ROUND_BYTES
        && let Some(row) = rows.next()?
    {
        let state = State {
            revision: row.get(1)?,
            version: row.get(2)?,
            json: bytes(row, 3)?.to_vec(),
        };
        page_bytes += state.json.len();
        // No entity has a key that is not text.
        page.extend(
            str::from_utf8(bytes(row, 0)?)
                .ok()
                .map(|key| (key.into(), state)),
        );
    }
    Ok(page)
}

pub fn refresh(connection: &Connection, state: &Refresh) -> Result<bool> {
    let (entities, key) = (&state.entity.entities, state.entity.key.as_bytes());
    let mark = "UPDATE qb_state SET indexes = CASE revision WHEN ?3 THEN ?5 ELSE indexes END WHERE entities = ?1 AND key = ?2 AND indexes = ?4";
    let is_stale = execute(
        connection,
        mark,
        params![
            entities,
            key,
            state.revision,
            state.old_indexes,
            state.new_indexes
        ],
    )? == 1;
    for (path, rank) in state.entries.iter().filter(|_| is_stale) {
        execute(
            connection,
            concat!(put!(), " WHERE value <= ?5"),
            params![entities, key, path, rank, state.value()],
        )?;
    }
    Ok(is_stale)
}
