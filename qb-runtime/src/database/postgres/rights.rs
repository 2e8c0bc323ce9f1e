//! Checks the user's rights at the start. A right that is missed only by a commit would make its writes `Uncertain`.

use super::connection::Connection;
use super::failure::Failure;

const ALL: &str = "SELECT INSERT UPDATE DELETE";

/// Tables and the sequence, each with the rights that are needed on it.
type Rights = [(&'static str, &'static str)];

pub const FOR_A_STORE: &Rights = &[
    ("qb_ids", "USAGE"),
    ("qb_entities", "SELECT INSERT UPDATE"),
    ("qb_writers", ALL),
    ("qb_state", ALL),
    ("qb_events", ALL),
    ("qb_records", ALL),
    ("qb_hosts", "SELECT DELETE"),
];

#[cfg(feature = "nats")]
pub const FOR_A_HOST: &Rights = &[
    ("qb_hosts", ALL),
    ("qb_stragglers", ALL),
    ("qb_shards", "SELECT INSERT UPDATE"),
];

pub async fn check(connection: &Connection, needed: &Rights) -> Result<(), Failure> {
    // Either right on a sequence allows `nextval`.
    let find = "SELECT string_agg(format('GRANT %s ON %I.%I TO %I', one, current_schema, name, current_user), '; ')
        FROM unnest($1::text[], $2::text[]) needed (name, rights), unnest(string_to_array(rights, ' ')) one
        WHERE NOT CASE one WHEN 'USAGE' THEN has_sequence_privilege(name, 'USAGE, UPDATE') ELSE has_table_privilege(name, one) END";
    let (names, rights): (Vec<_>, Vec<_>) = needed.iter().copied().unzip();
    match connection
        .value::<Option<String>>(find, &[&names, &rights])
        .await?
    {
        Some(grants) => Err(Failure::Refused(format!(
            "gives its user too few rights: run `{grants}`"
        ))),
        None => Ok(()),
    }
}
