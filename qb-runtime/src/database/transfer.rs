//! Copies a SQLite store into Postgres.

use std::path::Path;

use super::error::StoreError;
use super::handle::Store;
use super::postgres::Import;
use super::sqlite::export::{Export, UNDO};

/// What [`Store::copy_sqlite_to_postgres`] has copied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copied {
    entities: Vec<String>,
    states: u64,
    events: u64,
}

impl Copied {
    /// The names of the entities, in order.
    pub fn entities(&self) -> &[String] {
        &self.entities
    }

    /// The keys that have a state.
    pub fn states(&self) -> u64 {
        self.states
    }

    /// Stored events, reminders and events that were set aside.
    pub fn events(&self) -> u64 {
        self.events
    }
}

impl Store {
    /// Copies all that the SQLite store at `path` holds into the database at `url`, in one transaction: states with their
    /// rows, ids, indexes and runs, stored events in their order, reminders, and events that were set aside. It blocks meanwhile, and holds a few rows in
    /// memory at a time. The file keeps its rows, but is marked as moved: it is refused from then on, with a message that
    /// says how to undo that.
    ///
    /// # Errors
    /// If there is no store at `path`, if it has been moved, if an engine is running any of its entities in either
    /// store, if the database has rows of those entities already, or if either store fails.
    pub fn copy_sqlite_to_postgres(
        path: impl AsRef<Path>,
        url: &str,
    ) -> Result<Copied, StoreError> {
        let source = Export::open(path.as_ref())?;
        let mut target = Import::begin(url, &source.entities, source.last_id)?;
        let states = source.states(|page| target.add_states(page))?;
        let events = source.events(|page| target.add_events(page))?;
        source.records(|page| target.add_records(page))?;
        // The mark comes first, so that no crash leaves the entities able to run in both stores.
        source.mark_as_moved(target.description())?;
        if let Err(error) = target.commit() {
            match target.was_applied() {
                Ok(true) => {}
                Ok(false) => return source.unmark().and(Err(error)),
                Err(_) => {
                    return Err(StoreError::new(format_args!(
                        "{error}; the copy is there whole or not at all, and the file is marked as moved. If it is not there, {UNDO}, and copy again"
                    ))
                    .caused_by(error));
                }
            }
        }
        Ok(Copied {
            entities: source.entities,
            states,
            events,
        })
    }
}
