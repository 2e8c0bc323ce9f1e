//! The asks of this process that wait for the reply to a stored event. The event's row names its ask.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::outcome::{AskError, AskErrorKind};
use crate::scheduler::ReplyTo;

pub struct Askers {
    /// No other process has it, so a row that an earlier one has left names no ask of this.
    prefix: String,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    by_number: BTreeMap<u64, ReplyTo>,
    last_number: u64,
    /// At this length, those that have stopped waiting are removed.
    sweep_at: usize,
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
        table.by_number.insert(number, asker);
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
        let find = |number| self.table.lock().by_number.get(&number).cloned();
        self.number_of(name)
            .and_then(find)
            .is_some_and(|asker| !asker.is_closed())
    }

    pub fn is_any_waiting(&self) -> bool {
        self.table
            .lock()
            .by_number
            .values()
            .any(|asker| !asker.is_closed())
    }

    pub fn take(&self, name: &str) -> Option<ReplyTo> {
        self.table.lock().by_number.remove(&self.number_of(name)?)
    }

    fn sweep(&self) {
        let mut table = self.table.lock();
        let closed: Vec<_> = table
            .by_number
            .extract_if(.., |_, asker| asker.is_closed())
            .collect();
        table.sweep_at = (2 * table.by_number.len()).max(64);
        drop(table);
        // A core keeps a note of a cancelled request until that is answered.
        for (_, asker) in closed {
            asker.fail(AskError::new(AskErrorKind::Uncertain));
        }
    }
}
