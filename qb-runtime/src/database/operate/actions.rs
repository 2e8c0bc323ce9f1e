//! What an operator can do to an entity, and the backup.
//!
//! Only its owner changes an entity's rows, so an operator stores an event for it.

use std::sync::Arc;

use super::entity_name;
use crate::ask::Ask;
use crate::database::clock::Timestamp;
use crate::database::error::StoreError;
use crate::database::handle::Store;
use crate::database::reader::off_core;
use crate::database::records::{RecordChanges, following};
use crate::database::rows::{EntityName, Schedule, Status, StoredEvent};
use crate::database::runs::{CANCEL, header_path, to_json};
use crate::database::write::{Changes, StateChange, Write};
use crate::entity::Key;

/// The name of the entities that an operator's commits are made in.
pub const OPERATOR: &str = "qb.operator";
pub const FORGET: &str = "qb.forget";

impl Store {
    /// An ask that cancels one run, as [`Ctx::cancel_workflow`](crate::Ctx::cancel_workflow) does. The answer is `false` if
    /// the entity has no such run, and otherwise `true` once the cancel is stored. The program that has the entity carries it out.
    pub fn cancel_run<K: Into<Key>>(
        &self,
        entities: &str,
        key: K,
        run: u64,
    ) -> impl Ask<Reply = bool> + use<K> {
        let (store, entity, header) = (self.clone(), entity_name(entities, key), header_path(run));
        off_core(move || {
            store.check_name(&entity.entities)?;
            let paths = header.clone()..following(&header);
            let is_there = store.with_reader(|backend| backend.count_records(&entity, &paths))? > 0;
            is_there
                .then(|| store.send(entity, CANCEL, &to_json(&run)))
                .transpose()?;
            Ok(is_there)
        })
    }

    /// An ask that has the entity call [`Ctx::forget`](crate::Ctx::forget). It is answered once that order is stored, and
    /// the program that has the entity carries it out.
    pub fn forget<K: Into<Key>>(&self, entities: &str, key: K) -> impl Ask<Reply = ()> + use<K> {
        let (store, entity) = (self.clone(), entity_name(entities, key));
        off_core(move || {
            store.check_name(&entity.entities)?;
            store.send(entity, FORGET, "null")
        })
    }

    /// An ask that deletes what `forget` would, without the program: for one that is stopped, or cannot read the state.
    ///
    /// It is `Refused` if the entity has runs, whose undos only the program knows. An entity that is awake goes on
    /// answering from memory until its next write, which fails.
    pub fn forget_offline<K: Into<Key>>(
        &self,
        entities: &str,
        key: K,
    ) -> impl Ask<Reply = ()> + use<K> {
        let (store, entity) = (self.clone(), entity_name(entities, key));
        off_core(move || {
            store.check_name(&entity.entities)?;
            let expected = store.state_of(&entity)?.map(|state| state.revision);
            if !store.runs_of(&entity, 0)?.is_empty() {
                return Err(StoreError::new(
                    "it has runs of workflows, which only its program can undo",
                ));
            }
            // An earlier order would otherwise erase what the key gets from now on.
            let events = store.with_reader(|backend| backend.events_of(&entity))?;
            let mut consumed = Vec::from_iter(
                events
                    .iter()
                    .filter(|row| *row.event.wire == *FORGET)
                    .map(|row| row.event.id),
            );
            consumed.sort_unstable();
            consumed.dedup();
            let mut records = RecordChanges::default();
            records.forget();
            let changes = Changes {
                state: StateChange::Delete,
                forgets: true,
                consumed,
                records,
                ..Changes::default()
            };
            store.commit(Write {
                entity,
                expected,
                fence: None,
                changes,
                bytes: 0,
            })?;
            store.with_backend(|backend| backend.erase_forgotten())
        })
    }

    fn send(&self, to: EntityName, wire: &str, json: &str) -> Result<(), StoreError> {
        let now = self.now();
        let event = StoredEvent {
            id: 0,
            sender: None,
            reminder: None,
            asker: None,
            wire: wire.into(),
            json: json.as_bytes().into(),
            period: None,
            trace: None,
            sent: now,
            // It is due whatever the clock of the entity's host says.
            schedule: Schedule {
                status: Status::Timed,
                due: Timestamp::EARLIEST,
                touched: now,
                ..Schedule::default()
            },
        };
        self.commit(Write {
            entity: entity_name(OPERATOR, ""),
            expected: None,
            fence: None,
            changes: Changes {
                sent: vec![(to.clone(), event)],
                ..Changes::default()
            },
            bytes: 0,
        })?;
        self.announce(&to);
        Ok(())
    }

    /// On the second connection, since a writer must be alone on its own while a commit is in doubt.
    fn commit(&self, write: Write) -> Result<(), StoreError> {
        let commit = self.with_reader(|backend| {
            backend
                .commit(&[Arc::new(write)])
                .map_err(|failed| match failed.in_doubt {
                    Some(_) => StoreError::new(format_args!(
                        "it may or may not have been stored: {}",
                        failed.error
                    )),
                    None => failed.error,
                })
        })?;
        match commit.conflicts[..] {
            [] => Ok(()),
            _ => Err(StoreError::new("its program has changed it meanwhile")),
        }
    }

    /// Writes a consistent copy of the store to a new SQLite file, while programs go on using it. It blocks meanwhile, and
    /// gives `progress` the share that is done. [`copy_sqlite_to_postgres`](Self::copy_sqlite_to_postgres) takes it back to Postgres.
    ///
    /// # Errors
    /// If there is a file at `path`, if that cannot be written, or if the store fails or is in memory. No file is then left.
    #[cfg(feature = "sqlite")]
    pub fn back_up(
        &self,
        path: impl AsRef<std::path::Path>,
        progress: impl Fn(f64) + Sync,
    ) -> Result<(), StoreError> {
        let path = path.as_ref();
        let failed = |error: std::io::Error| {
            StoreError::new(format_args!(
                "the backup {path:?} cannot be written: {error}"
            ))
            .caused_by(error)
        };
        if path.exists() {
            return Err(StoreError::new(format_args!(
                "there is a file at {path:?}: give the backup another name"
            )));
        }
        let whole = std::path::absolute(path).map_err(failed)?;
        // It gets its name only when it is complete. Only its owner can read it.
        let draft = tempfile::Builder::new()
            .prefix("qb-backup-")
            .tempfile_in(whole.parent().unwrap_or(&whole))
            .map_err(failed)?;
        match self.with_backend(|backend| backend.another())? {
            Some(mut own) => own.back_up(draft.path(), &progress)?,
            None => return Err(StoreError::new("a store in memory has no backup")),
        }
        draft.as_file().sync_all().map_err(failed)?;
        draft
            .persist_noclobber(&whole)
            .map(drop)
            .map_err(|error| failed(error.error))
    }
}
