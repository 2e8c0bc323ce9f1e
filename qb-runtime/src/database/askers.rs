//! The asks of this process that wait for the reply to a stored event. The event's row names its ask.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;

use super::backend::Backend;
use super::error::StoreError;
use super::rows::EventId;
use crate::outcome::{AskError, AskErrorKind};
use crate::scheduler::ReplyTo;

pub struct Askers {
    /// No other process has it, so a row that an earlier one has left names no ask of this.
    prefix: String,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    by_number: BTreeMap<u64, Asker>,
    last_number: u64,
    /// At this length, those that have stopped waiting are removed.
    sweep_at: usize,
}

struct Asker {
    reply: ReplyTo,
    /// In a cluster, its event once that is stored, with the name of the entities that it is for.
    event: Option<(Arc<str>, EventId)>,
    /// Since `take_sign` was last called, the event has been seen in the store or in the hands of a handler.
    has_sign: bool,
}

impl Default for Askers {
    fn default() -> Self {
        Self {
            prefix: format!("{:x}.", RandomState::new().hash_one(std::process::id())),
            table: Mutex::default(),
        }
    }
}

impl Askers {
    /// Returns its name. Text that follows a space in a name is ignored here.
    pub fn insert(&self, asker: ReplyTo) -> Arc<str> {
        let mut table = self.table.lock();
        table.last_number += 1;
        let number = table.last_number;
        table.by_number.insert(
            number,
            Asker {
                reply: asker,
                event: None,
                has_sign: false,
            },
        );
        if table.by_number.len() >= table.sweep_at {
            drop(table);
            self.sweep();
        }
        format!("{}{number}", self.prefix).into()
    }

    fn number_of(&self, name: &str) -> Option<u64> {
        name.strip_prefix(&self.prefix)?
            .split(' ')
            .next()?
            .parse()
            .ok()
    }

    pub fn is_of_this_process(&self, name: &str) -> bool {
        self.number_of(name).is_some()
    }

    pub fn is_waiting(&self, name: &str) -> bool {
        let find = |number| {
            self.table
                .lock()
                .by_number
                .get(&number)
                .map(|asker| asker.reply.clone())
        };
        self.number_of(name)
            .and_then(find)
            .is_some_and(|asker| !asker.is_closed())
    }

    pub fn is_any_waiting(&self) -> bool {
        self.table
            .lock()
            .by_number
            .values()
            .any(|asker| !asker.reply.is_closed())
    }

    pub fn take(&self, name: &str) -> Option<ReplyTo> {
        Some(
            self.table
                .lock()
                .by_number
                .remove(&self.number_of(name)?)?
                .reply,
        )
    }

    fn change<T>(&self, name: &str, change: impl FnOnce(&mut Asker) -> T) -> Option<T> {
        self.table
            .lock()
            .by_number
            .get_mut(&self.number_of(name)?)
            .map(change)
    }

    pub(super) fn set_event(&self, name: &str, entities: &Arc<str>, id: EventId) {
        self.change(name, |asker| asker.event = Some((entities.clone(), id)));
    }

    pub fn give_sign(&self, name: &str) {
        self.change(name, |asker| asker.has_sign = true);
    }

    /// Whether a reply is still to be expected. One from another host may have been lost.
    pub fn take_sign(&self, name: &str) -> bool {
        let take = |asker: &mut Asker| std::mem::take(&mut asker.has_sign) || asker.event.is_none();
        self.change(name, take).unwrap_or(false)
    }

    /// Gives a sign to each ask whose event is still stored.
    pub(super) fn look_for_events(&self, backend: &mut dyn Backend) -> Result<(), StoreError> {
        let table = self.table.lock();
        let stored = table
            .by_number
            .iter()
            .filter_map(|(&number, asker)| Some((number, asker.event.clone()?)));
        let (numbers, events): (Vec<_>, Vec<_>) = stored.unzip();
        drop(table);
        if !events.is_empty() {
            let (are_stored, mut table) = (backend.are_stored(&events)?, self.table.lock());
            for (number, _) in numbers.iter().zip(are_stored).filter(|found| found.1) {
                table
                    .by_number
                    .entry(*number)
                    .and_modify(|asker| asker.has_sign = true);
            }
        }
        Ok(())
    }

    fn sweep(&self) {
        let mut table = self.table.lock();
        let closed: Vec<_> = table
            .by_number
            .extract_if(.., |_, asker| asker.reply.is_closed())
            .collect();
        table.sweep_at = (2 * table.by_number.len()).max(64);
        drop(table);
        // A core keeps a note of a cancelled request until that is answered.
        for (_, asker) in closed {
            asker.reply.fail(AskError::new(AskErrorKind::Uncertain));
        }
    }
}
