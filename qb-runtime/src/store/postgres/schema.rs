//! Making or checking the tables, and the constants of their format.

use super::connection::Connection;
use super::failure::Failure;
use crate::entity::Key;

/// Of the tables in `schema.sql`.
const FORMAT: i32 = 1;
pub const SHARDS: u16 = 256;
/// The step of the sequence `qb_ids`.
pub const IDS_IN_BLOCK: i64 = 1 << 16;
/// An entry of an index holds about 2,700 bytes, and the longest has a name, a key and a reminder's name.
const MAX_NAME_BYTES: usize = 512;
/// An advisory lock. It spells "qbtables".
const MAKING_TABLES: i64 = 0x7162_7461_626c_6573;

pub fn shard_of(key: &Key) -> i16 {
    (key.stable_hash() % u64::from(SHARDS)) as i16
}

pub fn check_name(entities: &str) -> Result<(), Failure> {
    if entities.len() > MAX_NAME_BYTES || entities.contains('\0') {
        return Err(Failure::Refused(format!(
            "takes only a name of entities that has at most {MAX_NAME_BYTES} bytes, and no NUL"
        )));
    }
    Ok(())
}

/// Nothing is changed in a database that is refused.
pub async fn make_or_check(connection: &Connection) -> Result<(), Failure> {
    if !has_tables(connection).await? {
        connection.query("BEGIN", &[]).await?;
        connection
            .query("SELECT pg_advisory_xact_lock($1)", &[&MAKING_TABLES])
            .await?;
        // Another host may have made them meanwhile.
        if !has_tables(connection).await? {
            check_encoding(connection).await?;
            connection.script(include_str!("schema.sql")).await?;
        }
        connection.query("COMMIT", &[]).await?;
    }
    check(connection).await?;
    // A process that ended left its row behind. A row that is locked is in use.
    let forget_writers = "DELETE FROM qb_writers WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM qb_writers WHERE used < now() - interval '30 days' FOR UPDATE SKIP LOCKED))";
    connection.query(forget_writers, &[]).await?;
    Ok(())
}

pub async fn check(connection: &Connection) -> Result<(), Failure> {
    let format: i32 = connection.value("SELECT format FROM qb_store", &[]).await?;
    if format != FORMAT {
        return Err(Failure::Refused(format!(
            "has format {format}, and this release knows only format {FORMAT}: use a later release of qb"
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
    let find = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'qb_store' AND schemaname = ANY (current_schemas(false)))";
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
