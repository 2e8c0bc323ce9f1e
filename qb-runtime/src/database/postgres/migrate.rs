//! From format 1 to today's.

use super::claims;
use super::connection::Connection;
use super::failure::Failure;
use crate::database::sql::record_tables;

/// In the caller's transaction. A process of the older release must not be running, since it would go on writing the old rows.
pub async fn from_format_1(connection: &Connection) -> Result<(), Failure> {
    // A process that starts from now on waits here, and one that has started has its row.
    connection
        .script("SET LOCAL statement_timeout = 0; LOCK qb_entities, qb_hosts IN SHARE MODE")
        .await?;
    let find = "SELECT name, EXISTS (SELECT FROM qb_hosts WHERE entities = name AND expires >= clock_timestamp())
        FROM (SELECT name FROM qb_entities UNION SELECT entities FROM qb_shards) names";
    for row in connection.query(find, &[]).await? {
        let (name, has_hosts): (&str, bool) = (row.try_get(0)?, row.try_get(1)?);
        if has_hosts || !claims::lock_for_transaction(connection, name).await? {
            return Err(Failure::Refused(format!(
                "has format 1, and cannot be upgraded while {name:?} run in it: stop every process of the older release, and then start this one"
            )));
        }
    }
    connection.script(include_str!("format_2.sql")).await?;
    let records = record_tables([
        (
            "owner",
            r#"entities text COLLATE "C" NOT NULL, shard smallint NOT NULL, key bytea NOT NULL"#,
        ),
        ("owner_key", "entities, shard, key"),
        ("text", r#"text COLLATE "C""#),
        ("bytes", "bytea"),
        ("strict", ""),
    ]);
    connection.script(&records).await
}
