//! Making or checking the tables, and the constants of their format.

use super::connection::Connection;
use super::failure::Failure;
use super::{ids, rights};
use crate::database::rows::SHARDS;

/// Of the tables in `schema.sql`, as `format_2.sql` leaves them.
const FORMAT: i32 = 2;
/// The step of the sequence `qb_ids`.
pub const IDS_IN_BLOCK: i64 = 1 << 16;
/// An entry of an index holds about 2,700 bytes, and the longest has a name, a key and a reminder's name.
const MAX_NAME_BYTES: usize = 512;
/// An advisory lock. It spells "qbtables".
const MAKING_TABLES: i64 = 0x7162_7461_626c_6573;

pub fn check_name(entities: &str) -> Result<(), Failure> {
    if entities.len() > MAX_NAME_BYTES || entities.contains('\0') {
        return Err(Failure::Refused(format!(
            "takes only a name of entities that has at most {MAX_NAME_BYTES} bytes, and no NUL"
        )));
    }
    Ok(())
}

/// Makes, upgrades or checks the tables, and returns their schema. Nothing is changed in a database that is refused.
pub async fn open(connection: &Connection, must_exist: bool) -> Result<String, Failure> {
    let schema = choose_schema(connection).await?;
    use_only(connection, &schema).await?;
    let is_old = async || Ok::<_, Failure>(format_of(connection).await? == 1);
    if !has_tables(connection).await? || is_old().await? {
        if must_exist {
            return Err(Failure::Refused(match has_tables(connection).await? {
                true => {
                    "has format 1: start its program with this release first, which upgrades it"
                        .into()
                }
                false => format!("has no store in the schema {schema:?}"),
            }));
        }
        lock_tables(connection).await?;
        // Another host may have made them meanwhile.
        if !has_tables(connection).await? {
            check_encoding(connection).await?;
            connection.script(include_str!("schema.sql")).await?;
        }
        if is_old().await? {
            super::migrate::from_format_1(connection).await?;
        }
        connection.query("COMMIT", &[]).await?;
    }
    check(connection).await?;
    rights::check(connection, rights::FOR_A_STORE).await?;
    ids::check_against_rows(connection).await?;
    // A process that ended left its row behind. A row that is locked is in use.
    let forget_writers = "DELETE FROM qb_writers WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM qb_writers WHERE used < now() - interval '30 days' FOR UPDATE SKIP LOCKED))";
    connection.query(forget_writers, &[]).await?;
    Ok(schema)
}

/// For a later connection, which may have reached another server.
pub async fn reopen(connection: &Connection, schema: &str) -> Result<(), Failure> {
    use_only(connection, schema).await?;
    check(connection).await?;
    ids::check_against_writers(connection).await
}

/// Begins a transaction in which no other process makes or mends the tables.
pub async fn lock_tables(connection: &Connection) -> Result<(), Failure> {
    connection
        .script(&format!(
            "BEGIN; SELECT pg_advisory_xact_lock({MAKING_TABLES})"
        ))
        .await
}

/// The first schema of `search_path`, where Postgres makes tables. A store in a later one is another store.
async fn choose_schema(connection: &Connection) -> Result<String, Failure> {
    let read = "SELECT current_schema::text, setting, source IN ('client', 'session'),
        (SELECT schemaname::text FROM pg_tables WHERE tablename = 'qb_store' AND schemaname = ANY (current_schemas(false))
            ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1)
        FROM pg_settings WHERE name = 'search_path'";
    let rows = connection.query(read, &[]).await?;
    let (first, path): (Option<String>, &str) = (rows[0].try_get(0)?, rows[0].try_get(1)?);
    let (is_from_url, with_store): (bool, Option<&str>) =
        (rows[0].try_get(2)?, rows[0].try_get(3)?);
    // Postgres passes over a schema that is not there, or that the user may not use.
    let named = path
        .split(',')
        .next()
        .unwrap_or(path)
        .trim()
        .trim_matches('"');
    let is_as_named = |first: &String| {
        !is_from_url || !path.contains(',') || named == "$user" || named.eq_ignore_ascii_case(first)
    };
    let Some(first) = first.filter(is_as_named) else {
        return Err(Failure::Refused(format!(
            "has no schema {named:?} for this user: make the schema of `search_path` first, and grant `USAGE` on it"
        )));
    };
    match with_store {
        // The server's default may have gained a schema since the store was made.
        Some(later) if later != first && !is_from_url => Err(Failure::Refused(format!(
            "has its tables in the schema {later:?}, but `search_path` begins with {first:?}: name one with `options=-csearch_path%3DNAME` in the URL"
        ))),
        _ => Ok(first),
    }
}

/// No table of another schema is then found, whatever is dropped or reloaded later.
async fn use_only(connection: &Connection, schema: &str) -> Result<(), Failure> {
    let set = "SELECT set_config('search_path', quote_ident($1), false)";
    connection.query(set, &[&schema]).await.map(drop)
}

async fn format_of(connection: &Connection) -> Result<i32, Failure> {
    connection.value("SELECT format FROM qb_store", &[]).await
}

async fn check(connection: &Connection) -> Result<(), Failure> {
    let format = format_of(connection).await?;
    if format != FORMAT {
        return Err(Failure::Refused(format!(
            "has format {format}, and this release knows none after {FORMAT}: use a later release of qb"
        )));
    }
    let shards: i32 = connection.value("SELECT shards FROM qb_store", &[]).await?;
    if shards != i32::from(SHARDS) {
        return Err(Failure::Refused(format!(
            "has {shards} shards, and this release works only with {SHARDS}"
        )));
    }
    Ok(())
}

/// It reads the catalog by a query, since the cache behind `to_regclass` may be older than the wait for the lock.
async fn has_tables(connection: &Connection) -> Result<bool, Failure> {
    let find = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'qb_store' AND schemaname = current_schema)";
    connection.value(find, &[]).await
}

async fn check_encoding(connection: &Connection) -> Result<(), Failure> {
    let encoding: String = connection.value("SHOW server_encoding", &[]).await?;
    match &*encoding {
        // The second stores bytes as they come.
        "UTF8" | "SQL_ASCII" => Ok(()),
        _ => Err(Failure::Refused(format!(
            "has the encoding {encoding}, which cannot hold all text: make the database with ENCODING 'UTF8'"
        ))),
    }
}
