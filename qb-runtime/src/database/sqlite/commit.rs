//! The statements of one commit.

use std::sync::Arc;

use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Result, params};

use super::bulk::Bulk;
use crate::database::read::PAGE_LEN;
use crate::database::rows::{EntityName, EventId, Revision};
use crate::database::write::{Commit, StateChange, Update, Write};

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
    let (mut conflicts, mut missed_events) = (Vec::new(), false);
    for (index, (write, first_id)) in writes
        .iter()
        .zip(Commit::first_ids(number, writes))
        .enumerate()
    {
        if (!checks_events || has_its_events(connection, write)?)
            && statements.change_state(write, number)?
        {
            missed_events |= !statements.change_events(write, first_id)?;
            super::records::apply(connection, write)?;
        } else {
            conflicts.push(index);
        }
    }
    missed_events |= !statements.bulk.apply(connection)?;
    Ok((Commit::new(number, conflicts), missed_events))
}

pub fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    connection.prepare_cached(sql)?.execute(params)
}

fn has_its_events(connection: &Connection, write: &Write) -> Result<bool> {
    let mut find = connection.prepare_cached("SELECT 1 FROM qb_events WHERE id = ?1")?;
    for id in &write.changes.consumed {
        if !find.exists([id])? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// See `Changes::unblocked`.
pub fn unblock(connection: &Connection, entity: &EntityName, sender: &str) -> Result<usize> {
    let unblock = concat!(
        "WITH waiting AS NOT MATERIALIZED (SELECT id, status FROM qb_events INDEXED BY qb_events_waiting
            WHERE entities = ?1 AND key = ?2 AND sender = ?3 AND ", is_waiting!(), ")
        UPDATE qb_events SET ", make_due!(), " WHERE id IN (SELECT id FROM waiting WHERE status = 'behind' ORDER BY id
            LIMIT coalesce((SELECT (status = 'behind') * ?4 FROM waiting ORDER BY id LIMIT 1), 0))"
    );
    execute(
        connection,
        unblock,
        params![
            entity.entities,
            entity.key.as_bytes(),
            sender.as_bytes(),
            PAGE_LEN as i64
        ],
    )
}

/// Those that nearly every write needs are taken from the connection's cache once.
struct Statements<'a> {
    connection: &'a Connection,
    update_state: CachedStatement<'a>,
    insert_event: CachedStatement<'a>,
    bulk: Bulk<'a>,
}

impl<'a> Statements<'a> {
    fn prepare(connection: &'a Connection) -> Result<Self> {
        Ok(Self {
            connection,
            // Without `OR FAIL`, the table's trigger would make SQLite keep an undo log for each statement.
            update_state: connection.prepare_cached(
                "UPDATE OR FAIL qb_state SET revision = ?3, version = ?4, state = ?5 WHERE entities = ?1 AND key = ?2 AND revision = ?6 AND indexes = ?7",
            )?,
            insert_event: connection.prepare_cached(
                concat!("INSERT INTO qb_events VALUES (?1, ?2, ?3, ?4, ?5, ?6, 0, 0, ?7, ?8, ?9, ?10, ?13, ?14, NULL, ?11, ?12)
                ON CONFLICT (entities, key, reminder)", unless_spared!()),
            )?,
            bulk: Bulk::default(),
        })
    }

    /// Returns `false`, and changes nothing, if the row is not at the expected revision.
    fn change_state(&mut self, write: &Write, revision: Revision) -> Result<bool> {
        let connection = self.connection;
        let (entities, key) = (&write.entity.entities, write.entity.key.as_bytes());
        let changed = match (&write.changes.state, write.expected) {
            (
                StateChange::Put {
                    version,
                    json,
                    indexes,
                },
                Some(expected),
            ) => {
                let values = params![entities, key, revision, version, json, expected, indexes];
                // Setting `indexes` writes its index, even if it stays the same.
                let with_indexes = "UPDATE qb_state SET revision = ?3, version = ?4, state = ?5, indexes = ?7 WHERE entities = ?1 AND key = ?2 AND revision = ?6";
                match self.update_state.execute(values)? {
                    0 => execute(connection, with_indexes, values)?,
                    changed => changed,
                }
            }
            (
                StateChange::Put {
                    version,
                    json,
                    indexes,
                },
                None,
            ) => execute(
                connection,
                "INSERT INTO qb_state VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING",
                params![entities, key, revision, version, json, indexes],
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

    /// Returns whether every event to be consumed was there.
    fn change_events(&mut self, write: &'a Write, first_id: EventId) -> Result<bool> {
        let (
            connection,
            Write {
                entity, changes, ..
            },
        ) = (self.connection, write);
        let (entities, key) = (&entity.entities, entity.key.as_bytes());
        let mut found_all = true;
        // These statements must not find the events that the write has consumed.
        if changes.forgets || !changes.reminders.is_empty() || !changes.unblocked.is_empty() {
            for id in &changes.consumed {
                found_all &= execute(connection, "DELETE FROM qb_events WHERE id = ?1", [id])? == 1;
            }
        } else {
            self.bulk.consume(&changes.consumed);
        }
        for (id, Update { schedule, cause }) in &changes.updated {
            let (status, due, touched, tries, crashes) = schedule.columns();
            let update = concat!(
                "UPDATE qb_events SET (",
                schedule_columns!(),
                ", cause) = (?2, ?3, ?4, ?5, ?6, coalesce(?7, cause)) WHERE id = ?1"
            );
            execute(
                connection,
                update,
                params![id, status, due, touched, tries, crashes, cause],
            )?;
        }
        if changes.forgets {
            for forget in [
                "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND reminder IS NOT NULL",
                concat!(
                    "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND cause IS NOT NULL AND ",
                    is_no_step!()
                ),
                concat!(
                    "UPDATE qb_events SET ",
                    make_due!(),
                    " WHERE entities = ?1 AND key = ?2 AND status = 'behind' AND ",
                    is_waiting!()
                ),
            ] {
                execute(connection, forget, params![entities, key])?;
            }
        }
        for (name, change) in &changes.reminders {
            let cancel = concat!(
                "DELETE FROM qb_events WHERE entities = ?1 AND key = ?2 AND reminder = ?3 AND NOT ",
                is_spared!("?4", "?5")
            );
            execute(
                connection,
                cancel,
                params![
                    entities,
                    key,
                    name.as_bytes(),
                    change.spares_due_by.map(|time| time.0),
                    change.spares_period
                ],
            )?;
        }
        for (id, (to, event)) in (first_id..).zip(write.inserts()) {
            if self.bulk.insert_if_plain(id, to, event) {
                continue;
            }
            self.insert_event.execute(params![
                id,
                to.entities,
                to.key.as_bytes(),
                event.schedule.status.as_str(),
                event.schedule.due.0,
                event.schedule.touched.0,
                event.sent.0,
                event.sender.as_deref().map(str::as_bytes),
                event.reminder.as_deref().map(str::as_bytes),
                event.asker,
                event.wire,
                String::from_utf8_lossy(&event.json),
                event.period,
                event.trace,
            ])?;
        }
        for sender in &changes.unblocked {
            unblock(connection, entity, sender)?;
        }
        Ok(found_all)
    }
}
