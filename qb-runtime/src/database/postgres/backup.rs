//! Copies one snapshot of the tables into a SQLite store.

use std::path::Path;

use rusqlite::types::Value;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::failure::Failure;
use super::link::Link;
use crate::database::error::StoreError;
use crate::database::sqlite::Sqlite;

/// Events that came from another store may share an id, so the file numbers them afresh, in their order.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ;
    SET LOCAL enable_seqscan = on; SET LOCAL idle_in_transaction_session_timeout = '1min';
    DECLARE states CURSOR FOR SELECT entities, key, revision, version, state, indexes FROM qb_state;
    DECLARE records CURSOR FOR SELECT entities, key, path, rank, value FROM qb_records;
    DECLARE events CURSOR FOR SELECT entities, key, status, due, touched, tries, crashes, sent, sender, reminder, asker, period, trace,
        cause, wire, event FROM qb_events ORDER BY id, entities";

const TABLES: [(&str, &str); 3] = [
    (
        "FETCH 256 FROM states",
        "INSERT INTO qb_state VALUES (?, ?, ?, ?, ?, ?)",
    ),
    (
        "FETCH 256 FROM records",
        "INSERT INTO qb_records VALUES (?, ?, ?, ?, ?)",
    ),
    (
        "FETCH 256 FROM events",
        "INSERT INTO qb_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    ),
];

const ESTIMATE: &str = "SELECT sum(greatest(reltuples, 1))::float8 FROM pg_class WHERE oid = ANY ('{qb_state,qb_records,qb_events}'::regclass[])";

fn values(row: &Row) -> Result<Vec<Value>, Failure> {
    let value = |column: usize| {
        Ok(match *row.columns()[column].type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(column)?.into(),
            // Postgres has it as bytes, since it may hold NUL.
            Type::BYTEA if row.columns()[column].name() == "cause" => row
                .try_get::<_, Option<&[u8]>>(column)?
                .map(|text| String::from_utf8_lossy(text).into_owned())
                .into(),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(column)?.into(),
            _ => row.try_get::<_, Option<String>>(column)?.into(),
        })
    };
    (0..row.len()).map(value).collect()
}

/// `link` is used for nothing else. If it has to reconnect, its cursors are gone, and the backup fails.
pub fn back_up(link: &Link, file: &Path, progress: &dyn Fn(f64)) -> Result<(), StoreError> {
    Sqlite::make_filled(file, |insert| {
        let estimate: f64 = link.call(async |connection, _| {
            connection.script(BEGIN).await?;
            connection.value(ESTIMATE, &[]).await
        })?;
        let mut done = 0;
        for (fetch, statement) in TABLES {
            loop {
                let page: Vec<_> = link.call(async move |connection, _| {
                    connection
                        .query(fetch, &[])
                        .await?
                        .iter()
                        .map(values)
                        .collect()
                })?;
                if page.is_empty() {
                    break;
                }
                done += page.len();
                page.into_iter()
                    .try_for_each(|row| insert(statement, row))?;
                progress((done as f64 / estimate).min(1.0));
            }
        }
        Ok(())
    })
}
