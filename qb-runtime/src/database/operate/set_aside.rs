//! The stored events that keep failing, and what an operator can do with them.

use std::fmt;

use crate::ask::Ask;
use crate::database::handle::Store;
use crate::database::reader::off_core;
use crate::database::rows::{EventId, EventRow};
use crate::database::runs;
use crate::entity::Key;

/// A stored event that keeps failing. It is listed until a try succeeds, or it is retried or discarded.
pub struct SetAside {
    store: Store,
    row: EventRow,
}

/// Chooses a page of the events that have been set aside, for [`Store::set_aside_page`]. By default it takes the first 100.
#[derive(Clone, Debug)]
#[must_use]
pub struct SetAsideFilter {
    entities: Option<String>,
    key: Option<Key>,
    event: Option<String>,
    after: (EventId, String),
    limit: usize,
}

impl Default for SetAsideFilter {
    fn default() -> Self {
        Self {
            entities: None,
            key: None,
            event: None,
            after: Default::default(),
            limit: 100,
        }
    }
}

impl SetAsideFilter {
    /// Only those for the entities of this name.
    pub fn entities(self, name: &str) -> Self {
        Self {
            entities: Some(name.to_owned()),
            ..self
        }
    }

    /// Only those for this key.
    pub fn key(self, key: impl Into<Key>) -> Self {
        Self {
            key: Some(key.into()),
            ..self
        }
    }

    /// Only those with this wire name.
    pub fn event(self, wire: &str) -> Self {
        Self {
            event: Some(wire.to_owned()),
            ..self
        }
    }

    /// Only those after the last of an earlier page.
    pub fn after(self, last: &SetAside) -> Self {
        Self {
            after: (last.id(), last.entities().to_owned()),
            ..self
        }
    }

    /// How many a page has at most.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    fn takes(&self, EventRow { entity, event, .. }: &EventRow) -> bool {
        self.entities
            .as_ref()
            .is_none_or(|name| **name == *entity.entities)
            && self.key.as_ref().is_none_or(|key| *key == entity.key)
            && self.event.as_ref().is_none_or(|wire| **wire == *event.wire)
    }
}

impl Store {
    /// An ask for the stored events that have been set aside, oldest first. It is `Refused` if the store fails.
    pub fn set_aside(&self) -> impl Ask<Reply = Vec<SetAside>> + use<> {
        self.set_aside_page(SetAsideFilter::default().limit(usize::MAX))
    }

    /// Like [`set_aside`](Self::set_aside), for one page. One that is not full is the last.
    pub fn set_aside_page(
        &self,
        mut filter: SetAsideFilter,
    ) -> impl Ask<Reply = Vec<SetAside>> + use<> {
        let store = self.clone();
        off_core(move || {
            let mut found = Vec::new();
            while found.len() < filter.limit {
                let rows = store
                    .with_reader(|backend| backend.set_aside((filter.after.0, &filter.after.1)))?;
                let Some(last) = rows.last() else { break };
                filter.after = (last.event.id, last.entity.entities.to_string());
                let taken = rows
                    .into_iter()
                    .filter(|row| filter.takes(row))
                    .take(filter.limit - found.len());
                found.extend(taken.map(|row| SetAside {
                    store: store.clone(),
                    row,
                }));
            }
            Ok(found)
        })
    }
}

impl SetAside {
    /// Its number in the store.
    pub fn id(&self) -> i64 {
        self.row.event.id
    }

    /// The name of the entities that it is for.
    pub fn entities(&self) -> &str {
        &self.row.entity.entities
    }

    /// The key of the entity that it is for.
    pub fn key(&self) -> &Key {
        &self.row.entity.key
    }

    /// The entity that sent it, such as `accounts/7`. A reminder has none.
    pub fn sender(&self) -> Option<&str> {
        self.row.event.sender.as_deref()
    }

    /// Its wire name.
    pub fn event(&self) -> &str {
        &self.row.event.wire
    }

    /// The event itself.
    pub fn json(&self) -> String {
        String::from_utf8_lossy(&self.row.event.json).into_owned()
    }

    /// The failure of its last try.
    pub fn cause(&self) -> &str {
        self.row.cause.as_deref().unwrap_or_default()
    }

    /// An ask that has the event tried at once, as if for the first time. The answer is `false` if it was no longer set aside.
    pub fn retry(&self) -> impl Ask<Reply = bool> + use<> {
        self.settle(true)
    }

    /// An ask that deletes the event, so that its sender's later events go on. The answer is `false` if it was no longer set aside.
    pub fn discard(&self) -> impl Ask<Reply = bool> + use<> {
        self.settle(false)
    }

    fn settle(&self, retries: bool) -> impl Ask<Reply = bool> + use<> {
        let (store, row) = (self.store.clone(), self.row.clone());
        off_core(move || {
            let was_there = store.with_backend(|backend| backend.settle(&row, retries))?;
            if was_there {
                store.announce(&row.entity);
                runs::discarded(&row).inspect(|answer| store.announce(&answer.entity));
            }
            Ok(was_there)
        })
    }
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} for {} was set aside: {}",
            self.event(),
            self.key().within(self.entities()),
            self.cause()
        )
    }
}

impl fmt::Debug for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SetAside({self})")
    }
}
