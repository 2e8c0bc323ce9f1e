//! What an operator can see of a store and do to it, in the program or from another process.

mod actions;
mod entity;
mod monitor;
mod overview;
mod run_info;
mod set_aside;

pub use actions::FORGET;
#[cfg(feature = "postgres")]
pub use actions::OPERATOR;
pub use entity::EntityInfo;
pub use monitor::monitor;
pub use set_aside::{SetAside, SetAsideFilter};

use super::backend::SHOWN_CHARS;
use super::clock::Timestamp;
use super::error::StoreError;
use super::handle::Store;
use super::rows::{EntityName, EventRow, Status};
use crate::entity::Key;
use crate::inspect::EventInfo;

impl Store {
    /// By the clock of an engine that uses it, which may be a simulator's.
    fn now(&self) -> Timestamp {
        let session = self
            .0
            .owners
            .lock()
            .values()
            .find_map(|owner| owner.session.upgrade());
        session.map_or_else(
            || Timestamp::at(std::time::SystemTime::now()),
            |session| session.now(),
        )
    }

    /// A misspelt name would otherwise look like entities that have nothing.
    fn check_name(&self, entities: &str) -> Result<(), StoreError> {
        let names = self.with_reader(|backend| backend.names())?;
        match names.iter().any(|name| name == entities) {
            true => Ok(()),
            false => Err(StoreError::new(format_args!(
                "the store has no entities {entities:?}, but only {names:?}"
            ))),
        }
    }
}

fn entity_name(entities: &str, key: impl Into<Key>) -> EntityName {
    EntityName {
        entities: entities.into(),
        key: key.into(),
    }
}

fn cut(text: &str) -> String {
    text.chars().take(SHOWN_CHARS).collect()
}

fn event_info(
    EventRow {
        entity,
        event,
        cause,
    }: &EventRow,
    now: Timestamp,
) -> EventInfo {
    let due = event.schedule.due.max(event.schedule.touched);
    EventInfo {
        id: event.id,
        key: entity.key.to_string(),
        event: event.wire.to_string(),
        json: cut(&String::from_utf8_lossy(&event.json)),
        status: event.schedule.status.as_str().to_owned(),
        sender: event.sender.as_deref().map(str::to_owned),
        reminder: event.reminder.as_deref().map(str::to_owned),
        due_in_seconds: (event.schedule.status == Status::Timed)
            .then(|| due.0.saturating_sub(now.0) as f64 / 1e6),
        tries: event.schedule.tries,
        cause: cause.as_deref().map(cut),
    }
}
