//! The statements of one commit.

use std::sync::Arc;

use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Result, params};

use crate::store::backend::{Change, Commit, EventId, Revision, StateChange, Write};

/// Applies the writes in a transaction that it leaves open.
///
/// It first assumes that every event to be consumed is still there, which spares a look-up for each.
pub fn stage(connection: &Connection, writes: &[Arc<Write>]) -> Result<Commit> {
    let (commit, missed_events) = apply(connection, writes, false)?;
    if !missed_events {
        return Ok(commit);
    }
    execute(connection, "ROLLBACK", [])?;
    Ok(apply(connection, writes, true)?.0)
}

/// Begins the transaction. Also returns whether some event that was to be consumed was not there.
fn apply(
    connection: &Connection,
    writes: &[Arc<Write>],
    checks_events: bool,
) -> Result<(Commit, bool)> {
    execute(connection, "BEGIN IMMEDIATE", [])?;
    let numbers = Commit::numbers_for(writes);
    let mut take = connection
        .prepare_cached("UPDATE qb_store SET last_id = last_id + ?1 RETURNING last_id - ?1 + 1")?;
    let number = take.query_one([numbers], |row| row.get(0))?;
    execute(
        connection,
        "UPDATE qb_entities SET last_commit = ?2 WHERE name = ?1",
        params![writes[0].entity.entities, number],
    )?;
    let mut statements = Statements::prepare(connection)?;
    let (mut conflicts, mut last_id, mut missed_events) = (Vec::new(), number, false);
    for (index, write) in writes.iter().enumerate() {
        if (!checks_events || has_its_events(connection, write)?)
            && statements.change_state(write, number)?
        {
            missed_events |= !statements.change_events(write, last_id)?;
        } else {
            conflicts.push(index);
        }
        last_id += write.inserts().count() as i64;
    }
    Ok((Commit { number, conflicts }, missed_events))
}

pub fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    connection.prepare_cached(sql)?.execute(params)
}

fn has_its_events(connection: &Connection, write: &Write) -> Result<bool> {
    for change in &write.changes {
        if let Change::Consume(id) = change {
            let mut find = connection.prepare_cached(
                "SELECT 1 FROM qb_events WHERE entities = ?1 AND key = ?2 AND id = ?3",
            )?;
            if !find.exists(params![
                write.entity.entities,
                write.entity.key.as_bytes(),
                id
            ])? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Those that nearly every write needs are taken from the connection's cache once.
struct Statements<'a> {
    connection: &'a Connection,
    update_state: CachedStatement<'a>,
    insert_event: CachedStatement<'a>,
    delete_event: CachedStatement<'a>,
}

impl<'a> Statements<'a> {
    fn prepare(connection: &'a Connection) -> Result<Self> {
        Ok(Self {
            connection,
            // Without `OR FAIL`, the table's trigger would make SQLite keep an undo log for each statement.
            update_state: connection.prepare_cached(
                "UPDATE OR FAIL qb_state SET revision = ?3, version = ?4, state = ?5 WHERE entities = ?1 AND key = ?2 AND revision = ?6",
            )?,
            // The unique index on a reminder's name makes it replace the one before.
            insert_event: connection.prepare_cached(
                "INSERT OR REPLACE INTO qb_events VALUES (?1, ?2, ?3, ?4, 0, ?5, ?6, NULL, ?7, ?8)",
            )?,
            delete_event: connection.prepare_cached(
                "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND id = ?3",
            )?,
        })
    }

    /// Returns `false`, and changes nothing, if the row is not at the expected revision.
    fn change_state(&mut self, write: &Write, revision: Revision) -> Result<bool> {
        let connection = self.connection;
        let (entities, key) = (&write.entity.entities, write.entity.key.as_bytes());
        let changed = match (&write.state, write.expected) {
            (StateChange::Put { version, json }, Some(expected)) => self
                .update_state
                .execute(params![entities, key, revision, version, json, expected])?,
            (StateChange::Put { version, json }, None) => execute(
                connection,
                "INSERT INTO qb_state VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
                params![entities, key, revision, version, json],
            )?,
            (StateChange::Delete, Some(expected)) => execute(
                connection,
                "DELETE FROM qb_state WHERE entities = ?1 AND key = ?2 AND revision = ?3",
                params![entities, key, expected],
            )?,
            (StateChange::Keep | StateChange::Delete, expected) => {
                let mut find = connection.prepare_cached(
                    "SELECT revision FROM qb_state WHERE entities = ?1 AND key = ?2",
                )?;
                return Ok(find
                    .query_row(params![entities, key], |row| row.get(0))
                    .optional()?
                    == expected);
            }
        };
        Ok(changed == 1)
    }

    /// `id` is the last one that was given out. Returns whether every event to be consumed was there.
    fn change_events(&mut self, write: &Write, mut id: EventId) -> Result<bool> {
        let connection = self.connection;
        let (entities, key) = (&write.entity.entities, write.entity.key.as_bytes());
        let mut found_all = true;
        for change in &write.changes {
            match change {
                Change::Insert(new) => {
                    id += 1;
                    let json = String::from_utf8_lossy(&new.json);
                    self.insert_event.execute(params![
                        new.to.entities,
                        new.to.key.as_bytes(),
                        id,
                        new.due.0,
                        new.sender.as_deref().map(str::as_bytes),
                        new.reminder.as_deref().map(str::as_bytes),
                        new.wire,
                        json
                    ])
                }
                Change::Consume(id) => self
                    .delete_event
                    .execute(params![entities, key, id])
                    .inspect(|&deleted| found_all &= deleted == 1),
                Change::Delay { event, due } => execute(
                    connection,
                    "UPDATE qb_events SET tries = ?4, due = ?5 WHERE entities = ?1 AND key = ?2 AND id = ?3",
                    params![entities, key, event.id, event.tries, due.0],
                ),
                Change::SetAside { event, cause } => execute(
                    connection,
                    "UPDATE qb_events SET tries = ?4, due = 0, cause = ?5 WHERE entities = ?1 AND key = ?2 AND id = ?3",
                    params![entities, key, event.id, event.tries, cause],
                ),
                Change::CancelReminder(name) => execute(
                    connection,
                    "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND reminder = ?3",
                    params![entities, key, name.as_bytes()],
                ),
                Change::CancelReminders => execute(
                    connection,
                    "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND reminder IS NOT NULL",
                    params![entities, key],
                ),
            }?;
        }
        Ok(found_all)
    }
}
