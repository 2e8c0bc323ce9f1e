//! The usual changes to events, many to a statement. Each statement opens every index of the table, which costs more than a row.

use std::sync::LazyLock;

use rusqlite::{Connection, Result};

use super::commit::execute;
use crate::database::rows::{EntityName, EventId, Status, StoredEvent};

const ROWS_IN_INSERT: usize = 32;
const VALUES_IN_ROW: usize = 8;

static INSERT_MANY: LazyLock<String> = LazyLock::new(|| insert_of(ROWS_IN_INSERT));
static INSERT_ONE: LazyLock<String> = LazyLock::new(|| insert_of(1));

fn insert_of(rows: usize) -> String {
    let values = vec!["(?, ?, ?, 0, 0, ?, ?, ?, ?, ?)"; rows].join(", ");
    format!(
        "INSERT OR FAIL INTO qb_events (id, entities, key, due, tries, touched, sent, sender, wire, event) VALUES {values}"
    )
}

#[derive(Default)]
pub struct Bulk<'a> {
    consumed: Vec<EventId>,
    inserted: Vec<(EventId, &'a EntityName, &'a StoredEvent)>,
}

impl<'a> Bulk<'a> {
    pub fn consume(&mut self, ids: &[EventId]) {
        self.consumed.extend(ids);
    }

    /// Returns `false`, and does nothing, for a reminder or an event that has an asker or a trace.
    pub fn insert_if_plain(
        &mut self,
        id: EventId,
        to: &'a EntityName,
        event: &'a StoredEvent,
    ) -> bool {
        let is_plain = event.schedule.status == Status::Ready
            && event.asker.is_none()
            && event.trace.is_none();
        self.inserted.extend(is_plain.then_some((id, to, event)));
        is_plain
    }

    /// Returns whether every event to be consumed was there.
    pub fn apply(&self, connection: &Connection) -> Result<bool> {
        let delete = "DELETE FROM qb_events WHERE id IN (SELECT value FROM json_each(?1))";
        let found_all = self.consumed.is_empty()
            || execute(connection, delete, [format!("{:?}", self.consumed)])?
                == self.consumed.len();
        let (many, rest) = self
            .inserted
            .split_at(self.inserted.len() / ROWS_IN_INSERT * ROWS_IN_INSERT);
        for (rows, at_once, sql) in [(many, ROWS_IN_INSERT, &INSERT_MANY), (rest, 1, &INSERT_ONE)] {
            let mut insert = connection.prepare_cached(sql)?;
            for rows in rows.chunks(at_once) {
                for (first, (id, to, event)) in (1..).step_by(VALUES_IN_ROW).zip(rows) {
                    insert.raw_bind_parameter(first, id)?;
                    insert.raw_bind_parameter(first + 1, &to.entities)?;
                    insert.raw_bind_parameter(first + 2, to.key.as_bytes())?;
                    insert.raw_bind_parameter(first + 3, event.schedule.touched.0)?;
                    insert.raw_bind_parameter(first + 4, event.sent.0)?;
                    insert.raw_bind_parameter(
                        first + 5,
                        event.sender.as_deref().map(str::as_bytes),
                    )?;
                    insert.raw_bind_parameter(first + 6, &event.wire)?;
                    insert.raw_bind_parameter(first + 7, String::from_utf8_lossy(&event.json))?;
                }
                insert.raw_execute()?;
            }
        }
        Ok(found_all)
    }
}
