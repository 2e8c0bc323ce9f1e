//! Takes the rows of another store, in one transaction.

use std::sync::Arc;

use super::address::Address;
use super::connection::{Connection, ServerProcess};
use super::failure::Failure;
use super::link::Link;
use super::rows::{EventRows, INSERT_EVENTS, INSERT_STATES, States};
use super::schema::IDS_IN_BLOCK;
use crate::store::backend::{EntityName, EventId, EventRow, State};
use crate::store::error::StoreError;

/// Dropping it closes its connection, which rolls back what was not committed and gives up the claims.
pub struct Import {
    link: Link,
    process: ServerProcess,
}

impl Import {
    /// The rows keep their ids and revisions, none of which is over `last_id`.
    pub fn begin(url: &str, entities: &[String], last_id: EventId) -> Result<Self, StoreError> {
        let (link, entities) = (
            Link::start(Arc::new(Address::parse(url)?))?,
            entities.to_vec(),
        );
        let process = link.call(async move |connection, claims| {
            connection.query("BEGIN", &[]).await?;
            for name in &entities {
                claims.take(connection, name).await?;
                let find = "SELECT EXISTS (SELECT FROM qb_state WHERE entities = $1) OR EXISTS (SELECT FROM qb_events WHERE entities = $1)";
                if connection.value(find, &[name]).await? {
                    return Err(Failure::Refused(format!(
                        "has the entities {name:?} already: copy into a database or a schema that has not"
                    )));
                }
            }
            // Later events must come after these. Unlike `setval`, this cannot undo another host's step.
            let skip_ids = "SELECT count(nextval('qb_ids')) FROM generate_series(0, $1::bigint)";
            connection.query(skip_ids, &[&(last_id / IDS_IN_BLOCK)]).await?;
            connection.server_process().await
        })?;
        Ok(Self { link, process })
    }

    pub fn add_states(&self, page: Vec<(EntityName, State)>) -> Result<(), StoreError> {
        self.in_transaction(async move |connection| {
            let mut rows = States::default();
            for (entity, state) in &page {
                rows.push(
                    entity,
                    (state.revision, state.version, text(entity, &state.json)?),
                );
            }
            connection
                .query(INSERT_STATES, &rows.params())
                .await
                .map(drop)
        })
    }

    pub fn add_events(&self, page: Vec<EventRow>) -> Result<(), StoreError> {
        self.in_transaction(async move |connection| {
            let mut rows = EventRows::default();
            for EventRow {
                entity,
                event,
                due,
                cause,
            } in &page
            {
                let [sender, reminder, cause] = [
                    event.sender.as_deref(),
                    event.reminder.as_deref(),
                    cause.as_deref(),
                ]
                .map(|text| text.map(str::as_bytes));
                let (tries, json) = (i64::from(event.tries), text(entity, &event.json)?.into());
                rows.push(
                    entity,
                    (
                        event.id,
                        due.0,
                        tries,
                        sender,
                        reminder,
                        cause,
                        &*event.wire,
                        json,
                    ),
                );
            }
            connection
                .query(INSERT_EVENTS, &rows.params())
                .await
                .map(drop)
        })
    }

    pub fn commit(self) -> Result<(), StoreError> {
        self.in_transaction(async |connection| connection.script("COMMIT").await).map_err(|error| {
            StoreError::new(format_args!(
                "{error}; the copy is there whole or not at all, and a second try is refused if it is there"
            ))
            .caused_by(error)
        })
    }

    /// The link replaces a connection that was lost between two calls, and `work` must not run on the new one.
    fn in_transaction(
        &self,
        work: impl AsyncFnOnce(&Connection) -> Result<(), Failure> + Send + 'static,
    ) -> Result<(), StoreError> {
        let process = self.process;
        self.link.call(async move |connection, _| {
            if connection.server_process().await? != process {
                return Err(Failure::Refused(
                    "lost its connection during the copy: try again".into(),
                ));
            }
            work(connection).await
        })
    }
}

/// Only a damaged row is not text.
fn text<'a>(entity: &EntityName, json: &'a [u8]) -> Result<&'a str, Failure> {
    str::from_utf8(json)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| {
            Failure::Refused(format!(
                "cannot take a row of {} that is not text: repair or delete it first",
                entity.key.within(&entity.entities)
            ))
        })
}
