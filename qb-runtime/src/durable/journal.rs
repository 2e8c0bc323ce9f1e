//! One entity's changes and output, from the turn that makes them until their commit is confirmed.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use crate::database::records::RecordChanges;
use crate::database::{
    Changes, EntityName, EventId, ReminderChange, Revision, Schedule, StateChange, Status,
    StoredEvent, Update, Write,
};
use crate::entity::Fence;
use crate::scheduler::{Output, Receipt};

/// What a turn, an output or a change is reckoned to hold, beside JSON.
const ITEM_BYTES: usize = 256;

/// What the turn in progress has done. An async handler's lasts through all its polls.
#[derive(Default)]
pub struct Turn {
    pub outputs: Vec<Output>,
    /// What an async handler has sent behind one of its own writes. It leaves with those.
    pub late_outputs: Vec<Output>,
    /// The entities that an async handler has written to.
    pub written: BTreeSet<EntityName>,
    pub changes: Vec<Change>,
    pub records: RecordChanges,
    /// The stored event that it handles.
    pub receipt: Option<Receipt>,
    /// Why a write of its own cannot be stored.
    pub unstored_write: Option<String>,
    pub is_start: bool,
    pub is_async: bool,
    pub is_read_only: bool,
    pub forgets: bool,
}

pub enum Change {
    Send(EntityName, StoredEvent),
    Remind(Arc<str>, ReminderChange),
}

/// Turns that have succeeded, and share one write.
#[derive(Default)]
struct Pending {
    changes: Changes,
    outputs: Vec<Output>,
    bytes: usize,
}

struct Submitted {
    write: Arc<Write>,
    outputs: Vec<Output>,
    bytes: usize,
}

#[derive(Default)]
pub struct Journal {
    /// Of the row as it is stored. `None` is no row.
    revision: Option<Revision>,
    submitted: Option<Submitted>,
    next: Pending,
}

fn state_bytes(state: &StateChange) -> usize {
    match state {
        StateChange::Put { json, .. } => json.len(),
        StateChange::Keep | StateChange::Delete => 0,
    }
}

impl Journal {
    pub fn at(revision: Option<Revision>) -> Self {
        Self {
            revision,
            ..Self::default()
        }
    }

    fn has_next(&self) -> bool {
        !self.next.changes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.submitted.is_none() && !self.has_next()
    }

    /// What grows with each turn that is not confirmed.
    pub fn bytes_of_turns(&self) -> usize {
        self.next.bytes
            + self
                .submitted
                .as_ref()
                .map_or(0, |submitted| submitted.bytes)
    }

    pub fn bytes(&self) -> usize {
        let submitted = self
            .submitted
            .as_ref()
            .map_or(0, |submitted| state_bytes(&submitted.write.changes.state));
        self.bytes_of_turns() + state_bytes(&self.next.changes.state) + submitted
    }

    fn changes(&mut self, bytes: usize) -> &mut Changes {
        self.next.bytes += ITEM_BYTES + bytes;
        &mut self.next.changes
    }

    pub fn set_state(&mut self, state: StateChange) {
        let changes = self.changes(0);
        if let StateChange::Delete = state {
            changes.forgets = true;
            changes.reminders.clear();
            changes.records.forget();
        }
        changes.state = state;
    }

    pub fn add_records(&mut self, records: RecordChanges) {
        if !records.is_empty() {
            self.changes(records.bytes()).records.append(records);
        }
    }

    pub fn add(&mut self, change: Change) {
        match change {
            Change::Send(to, event) => self.changes(event.json.len()).sent.push((to, event)),
            Change::Remind(name, mut change) => {
                let reminders = &mut self
                    .changes(change.new.as_ref().map_or(0, |new| new.json.len()))
                    .reminders;
                if let Some(earlier) = reminders.get(&name) {
                    let is_alike = |old: &&StoredEvent| {
                        old.period.is_some() && old.period == change.spares_period
                    };
                    match earlier
                        .new
                        .as_ref()
                        .filter(is_alike)
                        .zip(change.new.as_mut())
                    {
                        Some((old, new)) => {
                            (new.sent, new.schedule) = (old.sent, old.schedule);
                            change.spares_period = earlier.spares_period;
                        }
                        None => change.spares_period = None,
                    }
                    change.spares_due_by = earlier.spares_due_by.and(change.spares_due_by);
                }
                reminders.insert(name, change);
            }
        }
    }

    pub fn consume(&mut self, event: &StoredEvent) {
        let changes = self.changes(0);
        changes.consumed.push(event.id);
        changes.unblocked.extend(
            event
                .sender
                .clone()
                .filter(|_| event.schedule.status.is_waiting()),
        );
    }

    pub fn update(&mut self, event: &StoredEvent, schedule: Schedule, cause: Option<Arc<str>>) {
        let (changes, from) = (self.changes(0), event.schedule.status);
        let moves =
            from != schedule.status || from == Status::Timed && event.schedule.due != schedule.due;
        if moves && (from.is_waiting() || schedule.status.is_waiting()) {
            changes.unblocked.extend(event.sender.clone());
        }
        changes.updated.insert(event.id, Update { schedule, cause });
    }

    pub fn is_updating(&self, event: EventId) -> bool {
        self.unconfirmed()
            .any(|changes| changes.updated.contains_key(&event))
    }

    /// Whether the write under way reschedules any event.
    pub fn is_submitting_updates(&self) -> bool {
        self.submitted
            .as_ref()
            .is_some_and(|submitted| !submitted.write.changes.updated.is_empty())
    }

    /// Keeps output until all changes so far are confirmed. It is left in `outputs` if they are already.
    pub fn hold(&mut self, outputs: &mut Vec<Output>) {
        let has_next = self.has_next();
        let (held, bytes) = match &mut self.submitted {
            _ if has_next => (&mut self.next.outputs, &mut self.next.bytes),
            Some(submitted) => (&mut submitted.outputs, &mut submitted.bytes),
            None => return,
        };
        *bytes += ITEM_BYTES * outputs.len();
        if held.is_empty() {
            mem::swap(held, outputs);
        } else {
            held.append(outputs);
        }
    }

    /// The next write, if there is one and none is under way.
    pub fn begin_write(
        &mut self,
        entity: &EntityName,
        fence: impl FnOnce() -> Option<Fence>,
    ) -> Option<Arc<Write>> {
        (self.submitted.is_none() && self.has_next()).then(|| {
            let Pending {
                changes,
                outputs,
                bytes,
            } = mem::take(&mut self.next);
            let write = Arc::new(Write {
                entity: entity.clone(),
                expected: self.revision,
                fence: fence(),
                bytes: bytes + state_bytes(&changes.state),
                changes,
            });
            self.submitted = Some(Submitted {
                write: write.clone(),
                outputs,
                bytes,
            });
            write
        })
    }

    /// The write under way is in the commit with this number.
    pub fn confirm(&mut self, commit: Revision) -> Option<Vec<Output>> {
        let Submitted { write, outputs, .. } = self.submitted.take()?;
        debug_assert!(
            write.expected == self.revision,
            "a write is made on the last confirmed state"
        );
        match write.changes.state {
            StateChange::Keep => {}
            StateChange::Put { .. } => self.revision = Some(commit),
            StateChange::Delete => self.revision = None,
        }
        Some(outputs)
    }

    /// Forgets all that is not confirmed, and returns its output.
    pub fn abandon(&mut self) -> Vec<Output> {
        let mut outputs = self
            .submitted
            .take()
            .map_or_else(Vec::new, |submitted| submitted.outputs);
        outputs.append(&mut mem::take(&mut self.next).outputs);
        outputs
    }

    /// What a read of the store may not show yet.
    pub fn unconfirmed(&self) -> impl Iterator<Item = &Changes> {
        let submitted = self
            .submitted
            .iter()
            .map(|submitted| &submitted.write.changes);
        submitted.chain([&self.next.changes])
    }

    /// The events that those changes delete or update.
    pub fn unconfirmed_events(&self) -> impl Iterator<Item = EventId> {
        self.unconfirmed()
            .flat_map(|changes| changes.consumed.iter().chain(changes.updated.keys()))
            .copied()
    }
}
