//! The stored events that keep failing, and what an operator can do with them.

use std::fmt;

use super::handle::Store;
use super::reader::off_core;
use super::rows::EventRow;
use crate::ask::Ask;
use crate::entity::Key;

/// A stored event that keeps failing. It is listed until a try succeeds, or it is retried or discarded.
pub struct SetAside {
    store: Store,
    row: EventRow,
}

impl Store {
    /// An ask for the stored events that have been set aside, oldest first. It is `Refused` if the store fails.
    pub fn set_aside(&self) -> impl Ask<Reply = Vec<SetAside>> + use<> {
        let store = self.clone();
        off_core(move || {
            let mut all = Vec::<SetAside>::new();
            loop {
                let after = all
                    .last()
                    .map_or((0, ""), |last| (last.row.event.id, last.entities()));
                let page = store.with_reader(|backend| backend.set_aside(after))?;
                if page.is_empty() {
                    return Ok(all);
                }
                all.extend(page.into_iter().map(|row| SetAside {
                    store: store.clone(),
                    row,
                }));
            }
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
                super::runs::discarded(&row).inspect(|answer| store.announce(&answer.entity));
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
