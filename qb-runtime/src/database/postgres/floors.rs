//! For each entity, an id below which it has no ready event. A read begins there.
//!
//! While any snapshot is open, as under `pg_dump`, the index keeps the events that were handled, and a read from its start
//! would pass over all of them. An event never becomes ready again. But hosts take their ids before they commit, so a floor
//! may rise only to an id that is *settled*: every transaction that has a lower one has ended.

use std::collections::BTreeMap;

use crate::database::rows::{EntityName, EventId};

const MAX_FLOORS: usize = 1 << 16;

#[derive(Default)]
pub struct Floors {
    /// Another session may have reached another server.
    session: i64,
    by_entity: BTreeMap<EntityName, EventId>,
    settled: EventId,
    last_commit: EventId,
    /// An id that is settled once no transaction below this one is running.
    next: (EventId, i64),
}

impl Floors {
    pub fn follow(&mut self, session: i64) {
        if self.session != session {
            *self = Self {
                session,
                ..Self::default()
            };
        }
    }

    /// A commit has taken `number`, in `transaction`. Whoever took a lower id than the commit before it had begun by then.
    pub fn note_commit(&mut self, number: EventId, transaction: i64, oldest_running: i64) {
        if oldest_running >= self.next.1 {
            (self.settled, self.next) = (self.next.0, (self.last_commit, transaction));
        }
        self.last_commit = number;
    }

    pub fn of(&self, entity: &EntityName) -> EventId {
        self.by_entity.get(entity).copied().unwrap_or(EventId::MIN)
    }

    /// A read has found `first` to be the entity's first ready event.
    pub fn raise(&mut self, entity: &EntityName, first: Option<EventId>) {
        if self.by_entity.len() >= MAX_FLOORS {
            self.by_entity.clear();
        }
        let floor = first.map_or(self.settled, |first| first.min(self.settled));
        self.by_entity.insert(entity.clone(), floor);
    }
}
