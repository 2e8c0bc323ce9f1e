//! The stored events that were given up, and what an operator can do with them.

use std::fmt;

use super::backend::GivenUp;
use super::error::StoreError;
use super::handle::Store;
use super::session::Notice;
use crate::ask::{self, Ask};
use crate::entity::Key;

/// A stored event whose handler failed at every try. It stays in the store until it is retried or discarded.
pub struct SetAside {
    store: Store,
    row: GivenUp,
}

fn off_core<T, F>(work: F) -> impl Ask<Reply = T>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T, StoreError> + Send + 'static,
{
    ask::blocking(work).and_ask(|result| result.map_or_else(ask::fail, ask::ready))
}

impl Store {
    /// An ask for the stored events that were given up, oldest first. It is `Refused` if the store fails.
    pub fn set_aside(&self) -> impl Ask<Reply = Vec<SetAside>> + use<> {
        let store = self.clone();
        off_core(move || {
            let rows = store.with_backend(|backend| backend.given_up())?;
            Ok(rows
                .into_iter()
                .map(|row| SetAside {
                    store: store.clone(),
                    row,
                })
                .collect())
        })
    }
}

impl SetAside {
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
        &self.row.cause
    }

    /// An ask that gives the event all its tries again. The answer is `false` if it was no longer set aside.
    pub fn retry(&self) -> impl Ask<Reply = bool> + use<> {
        self.settle(true)
    }

    /// An ask that deletes the event. The answer is `false` if it was no longer set aside.
    pub fn discard(&self) -> impl Ask<Reply = bool> + use<> {
        self.settle(false)
    }

    fn settle(&self, retries: bool) -> impl Ask<Reply = bool> + use<> {
        let (store, entity, id) = (
            self.store.clone(),
            self.row.entity.clone(),
            self.row.event.id,
        );
        off_core(move || {
            let was_there = store.with_backend(|backend| backend.settle(&entity, id, retries))?;
            if let Some(owner) = store
                .owner_of(&entity.entities)
                .filter(|_| was_there && retries)
            {
                owner.client.notify(vec![Notice::Due(entity.key)], None);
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
