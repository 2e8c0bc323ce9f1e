//! The store for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::backend::{
    Backend, Change, Claim, Commit, CommitError, Delayed, EntityName, EventId, Events, GivenUp,
    PAGE_LEN, State, StateChange, StoredEvent, Write,
};
use super::clock::Timestamp;
use super::error::StoreError;
use crate::entity::Key;

#[derive(Default)]
pub struct Memory {
    last_id: i64,
    /// By the entities' name.
    last_commits: BTreeMap<Arc<str>, i64>,
    states: BTreeMap<EntityName, State>,
    inboxes: BTreeMap<EntityName, Inbox>,
    delayed: BTreeMap<(Arc<str>, Timestamp, EventId), Key>,
}

#[derive(Default)]
struct Inbox {
    rows: BTreeMap<EventId, Row>,
    reminders: BTreeMap<Arc<str>, EventId>,
    /// Those with a sender and a delay.
    retries: BTreeSet<EventId>,
}

struct Row {
    event: StoredEvent,
    due: Timestamp,
    cause: Option<String>,
}

impl Memory {
    fn insert(&mut self, entity: &EntityName, row: Row) {
        let (inbox, id) = (
            self.inboxes.entry(entity.clone()).or_default(),
            row.event.id,
        );
        if row.due > Timestamp::AT_ONCE {
            self.delayed
                .insert((entity.entities.clone(), row.due, id), entity.key.clone());
            inbox.retries.extend(row.event.sender.as_ref().map(|_| id));
        }
        inbox
            .reminders
            .extend(row.event.reminder.clone().map(|name| (name, id)));
        inbox.rows.insert(id, row);
    }

    fn remove(&mut self, entity: &EntityName, id: EventId) -> Option<Row> {
        let inbox = self.inboxes.get_mut(entity)?;
        let row = inbox.rows.remove(&id)?;
        inbox.retries.remove(&id);
        if let Some(name) = &row.event.reminder {
            inbox.reminders.remove(name);
        }
        if inbox.rows.is_empty() {
            self.inboxes.remove(entity);
        }
        self.delayed.remove(&(entity.entities.clone(), row.due, id));
        Some(row)
    }

    fn row(&self, entity: &EntityName, id: EventId) -> Option<&Row> {
        self.inboxes.get(entity)?.rows.get(&id)
    }

    fn cancel_reminder(&mut self, entity: &EntityName, name: &str) {
        if let Some(&id) = self
            .inboxes
            .get(entity)
            .and_then(|inbox| inbox.reminders.get(name))
        {
            self.remove(entity, id);
        }
    }

    fn replace(&mut self, entity: &EntityName, row: Row) {
        if self.remove(entity, row.event.id).is_some() {
            self.insert(entity, row);
        }
    }

    fn conflicts(&self, write: &Write) -> bool {
        let is_missing = |change: &Change| matches!(*change, Change::Consume(id) if self.row(&write.entity, id).is_none());
        self.states.get(&write.entity).map(|state| state.revision) != write.expected
            || write.changes.iter().any(is_missing)
    }

    /// `id` is the last one that was given out.
    fn apply(&mut self, write: &Write, revision: i64, mut id: EventId) {
        let entity = &write.entity;
        match &write.state {
            StateChange::Keep => {}
            StateChange::Put { version, json } => {
                let state = State {
                    revision,
                    version: (*version).into(),
                    json: json.as_bytes().to_vec(),
                };
                self.states.insert(entity.clone(), state);
            }
            StateChange::Delete => _ = self.states.remove(entity),
        }
        for change in &write.changes {
            match change {
                Change::Insert(new) => {
                    if let Some(name) = &new.reminder {
                        self.cancel_reminder(&new.to, name);
                    }
                    id += 1;
                    self.insert(
                        &new.to,
                        Row {
                            event: new.stored_as(id),
                            due: new.due,
                            cause: None,
                        },
                    );
                }
                Change::Consume(id) => _ = self.remove(entity, *id),
                Change::Delay { event, due } => self.replace(
                    entity,
                    Row {
                        event: event.clone(),
                        due: *due,
                        cause: None,
                    },
                ),
                Change::SetAside { event, cause } => {
                    self.replace(
                        entity,
                        Row {
                            event: event.clone(),
                            due: Timestamp::AT_ONCE,
                            cause: Some(cause.clone()),
                        },
                    );
                }
                Change::CancelReminder(name) => self.cancel_reminder(entity, name),
                Change::CancelReminders => {
                    let reminders = self
                        .inboxes
                        .get(entity)
                        .map(|inbox| inbox.reminders.clone());
                    for id in reminders.unwrap_or_default().into_values() {
                        self.remove(entity, id);
                    }
                }
            }
        }
    }
}

impl Backend for Memory {
    /// No other process can reach it.
    fn claim(&mut self, _: &str) -> Result<Claim, StoreError> {
        Ok(Box::new(()))
    }

    fn state(&mut self, entity: &EntityName) -> Result<Option<State>, StoreError> {
        Ok(self.states.get(entity).cloned())
    }

    fn events(
        &mut self,
        entity: &EntityName,
        now: Timestamp,
        skip: &FxHashSet<EventId>,
    ) -> Result<Events, StoreError> {
        let Some(inbox) = self.inboxes.get(entity) else {
            return Ok(Events::default());
        };
        let waiting = inbox
            .retries
            .iter()
            .map(|id| &inbox.rows[id])
            .filter(|row| row.due > now);
        let blocked: BTreeSet<_> = waiting.map(|row| &row.event.sender).collect();
        let is_ready = |row: &&Row| {
            row.due <= now
                && row.cause.is_none()
                && !blocked.contains(&row.event.sender)
                && !skip.contains(&row.event.id)
        };
        Events::collect(
            inbox
                .rows
                .values()
                .filter(is_ready)
                .map(|row| Ok(row.event.clone())),
            !blocked.is_empty(),
        )
    }

    fn commit(&mut self, writes: &[Arc<Write>]) -> Result<Commit, CommitError> {
        self.last_id += 1;
        let mut commit = Commit {
            number: self.last_id,
            conflicts: Vec::new(),
        };
        for (index, write) in writes.iter().enumerate() {
            if self.conflicts(write) {
                commit.conflicts.push(index);
            } else {
                self.apply(write, commit.number, self.last_id);
            }
            self.last_id += write.inserts().count() as i64;
        }
        self.last_commits
            .insert(writes[0].entity.entities.clone(), commit.number);
        Ok(commit)
    }

    fn was_applied(&mut self, writes: &[Arc<Write>], commit: &Commit) -> Result<bool, StoreError> {
        Ok(self.last_commits.get(&writes[0].entity.entities) == Some(&commit.number))
    }

    fn keys_with_events(
        &mut self,
        entities: &str,
        after: Option<&Key>,
    ) -> Result<Vec<Key>, StoreError> {
        let name = |key| EntityName {
            entities: entities.into(),
            key,
        };
        let start = after.map_or(Bound::Included(name(Key::EMPTY)), |key| {
            Bound::Excluded(name(key.clone()))
        });
        let inboxes = self
            .inboxes
            .range((start, Bound::Unbounded))
            .take_while(|(name, _)| *name.entities == *entities);
        let is_ready = |row: &Row| row.due == Timestamp::AT_ONCE && row.cause.is_none();
        let keys = inboxes
            .filter(|(_, inbox)| inbox.rows.values().any(is_ready))
            .map(|(name, _)| name.key.clone());
        Ok(keys.take(PAGE_LEN).collect())
    }

    fn delayed(
        &mut self,
        entities: &str,
        (due, id): (Timestamp, EventId),
        _: Timestamp,
    ) -> Result<Vec<Delayed>, StoreError> {
        let later = self.delayed.range((
            Bound::Excluded((entities.into(), due, id)),
            Bound::Unbounded,
        ));
        let own = later
            .take_while(|((name, ..), _)| **name == *entities)
            .take(PAGE_LEN);
        Ok(own
            .map(|(&(_, due, id), key)| Delayed {
                due,
                id,
                key: key.clone(),
            })
            .collect())
    }

    fn given_up(&mut self) -> Result<Vec<GivenUp>, StoreError> {
        let rows = self
            .inboxes
            .iter()
            .flat_map(|(entity, inbox)| inbox.rows.values().map(move |row| (entity, row)));
        let given_up = |(entity, row): (&EntityName, &Row)| {
            Some(GivenUp {
                cause: row.cause.clone()?,
                entity: entity.clone(),
                event: row.event.clone(),
            })
        };
        let mut all: Vec<_> = rows.filter_map(given_up).collect();
        all.sort_by_key(|given_up| given_up.event.id);
        Ok(all)
    }

    fn settle(
        &mut self,
        entity: &EntityName,
        id: EventId,
        retries: bool,
    ) -> Result<bool, StoreError> {
        if self.row(entity, id).is_none_or(|row| row.cause.is_none()) {
            return Ok(false);
        }
        if let Some(row) = self.remove(entity, id).filter(|_| retries) {
            self.insert(
                entity,
                Row {
                    event: StoredEvent {
                        tries: 0,
                        ..row.event
                    },
                    cause: None,
                    ..row
                },
            );
        }
        Ok(true)
    }
}
