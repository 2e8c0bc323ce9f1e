//! All that a store has of one entity.

use std::collections::BTreeMap;

use serde::Serialize;

use super::run_info::MAX_JOURNAL_BYTES;
use super::{entity_name, event_info};
use crate::ask::Ask;
use crate::database::error::StoreError;
use crate::database::handle::Store;
use crate::database::read::{PAGE_LEN, Query, Read};
use crate::database::reader::off_core;
use crate::database::records::{IDS, RecordQuery, path, starting_with};
use crate::database::rows::{EntityName, State};
use crate::entity::Key;
use crate::inspect::{EventInfo, RunInfo};

/// What a store has of one entity, from [`Store::inspect`]. Its parts are read one after another, while the entity goes on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EntityInfo {
    /// As JSON.
    pub state: Option<String>,
    /// Of that state.
    pub version: Option<i64>,
    /// How many rows each of its maps has.
    pub maps: BTreeMap<String, u64>,
    /// How many entries each of its logs keeps.
    pub logs: BTreeMap<String, u64>,
    /// How many ids of requests it remembers.
    pub request_ids: u64,
    /// In the order in which they were set.
    pub reminders: Vec<EventInfo>,
    /// The other stored events that wait for it, oldest first.
    pub events: Vec<EventInfo>,
    /// Whether it has more events and reminders than the 256 that are listed.
    pub has_more_events: bool,
    /// Its runs of workflows, with their steps.
    pub runs: Vec<RunInfo>,
}

impl EntityInfo {
    /// Whether the store has nothing of this key.
    pub fn is_empty(&self) -> bool {
        self.state.is_none()
            && self.request_ids == 0
            && self.reminders.is_empty()
            && self.events.is_empty()
            && self.runs.is_empty()
    }
}

impl Store {
    /// An ask for what is stored of one entity. It does not wake that, and needs no engine.
    ///
    /// It is `Refused` if the store fails, or has no entities of that name.
    pub fn inspect<K: Into<Key>>(
        &self,
        entities: &str,
        key: K,
    ) -> impl Ask<Reply = EntityInfo> + use<K> {
        let (store, entity) = (self.clone(), entity_name(entities, key));
        off_core(move || {
            store.check_name(&entity.entities)?;
            let (state, now) = (store.state_of(&entity)?, store.now());
            let mut rows = store.with_reader(|backend| backend.events_of(&entity))?;
            rows.sort_by_key(|row| row.event.id);
            rows.dedup_by_key(|row| row.event.id);
            let shown = rows.iter().take(PAGE_LEN).map(|row| event_info(row, now));
            let (reminders, events) = shown.partition(|event| event.reminder.is_some());
            Ok(EntityInfo {
                version: state.as_ref().map(|state| state.version),
                state: state.map(|state| String::from_utf8_lossy(&state.json).into_owned()),
                maps: store.count_rows(&entity, "map/")?,
                logs: store.count_rows(&entity, "entry/")?,
                request_ids: store
                    .with_reader(|backend| backend.count_records(&entity, &starting_with(IDS)))?,
                reminders,
                events,
                has_more_events: rows.len() > PAGE_LEN,
                runs: store.runs_of(&entity, MAX_JOURNAL_BYTES)?,
            })
        })
    }

    pub(super) fn state_of(&self, entity: &EntityName) -> Result<Option<State>, StoreError> {
        let read = Read {
            entity: entity.clone(),
            query: Query::Load,
            skip: Default::default(),
            records: None,
        };
        let now = self.now();
        let found = self.with_reader(|backend| {
            backend
                .read(&[&read], now)
                .swap_remove(0)
                .expect("a read that is alone is answered")
        })?;
        Ok(found.state)
    }

    /// For each collection whose paths begin with `kind`.
    fn count_rows(
        &self,
        entity: &EntityName,
        kind: &str,
    ) -> Result<BTreeMap<String, u64>, StoreError> {
        let (mut rest, mut counts) = (starting_with(kind), BTreeMap::new());
        loop {
            let first = [(
                entity.clone(),
                RecordQuery {
                    paths: rest.clone(),
                    limit: 1,
                    has_values: false,
                },
            )];
            let page = self
                .with_reader(|backend| backend.records(&first, 1))?
                .swap_remove(0);
            let Some(name) = page
                .records
                .first()
                .and_then(|row| row.path[kind.len()..].split(|&byte| byte == 0).next())
            else {
                return Ok(counts);
            };
            let own = starting_with([&path(&[kind]), name, &[0]].concat());
            let count = self.with_reader(|backend| backend.count_records(entity, &own))?;
            counts.insert(String::from_utf8_lossy(name).into_owned(), count);
            rest.start = own.end;
        }
    }
}
