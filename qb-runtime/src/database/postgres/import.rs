//! Takes the rows of another store, in one transaction.

use std::sync::Arc;

use super::address::Address;
use super::connection::Connection;
use super::failure::Failure;
use super::held::Held;
use super::link::Link;
use super::records::{PUT_RECORDS, Records};
use super::rows::{EventRows, INSERT_EVENTS, INSERT_STATES, States};
use super::schema::IDS_IN_BLOCK;
use crate::database::error::StoreError;
use crate::database::records::StoredRecord;
use crate::database::rows::{EntityName, EventId, EventRow, State};

const HAS_ROWS: &str = "SELECT EXISTS (SELECT FROM qb_state WHERE entities = ANY ($1)) OR EXISTS (SELECT FROM qb_events WHERE entities = ANY ($1))
    OR EXISTS (SELECT FROM qb_records WHERE entities = ANY ($1))";

/// Dropping it rolls back what was not committed, and gives up the claims.
pub struct Import {
    link: Link,
    entities: Vec<String>,
    /// The session that has the open transaction.
    session: Option<i64>,
    _claims: Vec<Held>,
}

impl Import {
    /// The rows keep their ids and revisions, none of which is over `last_id`.
    pub fn begin(url: &str, entities: &[String], last_id: EventId) -> Result<Self, StoreError> {
        let link = Link::start(Arc::new(Address::parse(url)?))?;
        let claims = entities.iter().map(|name| Held::take(&link, name, false));
        let (claims, names) = (claims.collect::<Result<_, _>>()?, entities.to_vec());
        let session = link.call(async move |connection, claims| {
            connection.script("BEGIN; SET LOCAL qb.commit = 0").await?;
            for name in &names {
                claims.check(name)?;
                if connection.value(HAS_ROWS, &[&[name].as_slice()]).await? {
                    return Err(Failure::Refused(format!(
                        "has the entities {name:?} already: copy into a database or a schema that has not"
                    )));
                }
            }
            // Later events must come after these. Unlike `setval`, this cannot undo another host's step.
            let skip_ids = "SELECT count(nextval('qb_ids')) FROM generate_series(0, $1::bigint)";
            connection.query(skip_ids, &[&(last_id / IDS_IN_BLOCK)]).await?;
            Ok(claims.session)
        })?;
        Ok(Self {
            link,
            entities: entities.to_vec(),
            session: Some(session),
            _claims: claims,
        })
    }

    pub fn description(&self) -> &str {
        &self.link.address.description
    }

    pub fn add_states(&self, page: Vec<(EntityName, State, String)>) -> Result<(), StoreError> {
        self.in_transaction(async move |connection| {
            let mut rows = States::default();
            for (entity, state, indexes) in &page {
                rows.push(
                    entity,
                    (
                        state.revision,
                        state.version,
                        text(entity, &state.json)?,
                        &**indexes,
                    ),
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
                cause,
            } in &page
            {
                text(entity, &event.json)?;
                rows.push_event(entity, event.id, event, cause.as_deref());
            }
            connection
                .query(INSERT_EVENTS, &rows.params())
                .await
                .map(drop)
        })
    }

    pub fn add_records(&self, page: Vec<(EntityName, StoredRecord)>) -> Result<(), StoreError> {
        self.in_transaction(async move |connection| {
            let mut rows = Records::default();
            for (entity, record) in &page {
                rows.push(
                    entity,
                    (
                        &record.path[..],
                        record.rank.as_deref(),
                        text(entity, &record.value)?,
                    ),
                );
            }
            connection
                .query(PUT_RECORDS, &rows.params())
                .await
                .map(drop)
        })
    }

    /// If this fails, the commit may have been applied all the same.
    pub fn commit(&mut self) -> Result<(), StoreError> {
        let outcome = self.in_transaction(async |connection| connection.script("COMMIT").await);
        self.session = None;
        outcome
    }

    /// For after `commit` has failed. Its transaction has ended, since a new connection waits for the old one's end.
    pub fn was_applied(&self) -> Result<bool, StoreError> {
        let names = self.entities.clone();
        self.link
            .call(async move |connection, _| connection.value(HAS_ROWS, &[&names]).await)
    }

    /// The link replaces a connection that was lost between two calls, and `work` must not run on the new one.
    fn in_transaction(
        &self,
        work: impl AsyncFnOnce(&Connection) -> Result<(), Failure> + Send + 'static,
    ) -> Result<(), StoreError> {
        let session = self.session;
        self.link.call(async move |connection, claims| {
            if Some(claims.session) != session {
                return Err(Failure::Refused(
                    "lost its connection during the copy: try again".into(),
                ));
            }
            work(connection).await
        })
    }
}

impl Drop for Import {
    /// The claims must not be given up inside the transaction.
    fn drop(&mut self) {
        if self.session.is_some() {
            _ = self.in_transaction(async |connection| connection.script("ROLLBACK").await);
        }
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
