//! One entity's changes and output, from the turn that makes them until their commit is confirmed.

use std::mem;
use std::sync::Arc;

use crate::entity::Fence;
use crate::scheduler::Output;
use crate::store::{Change, EntityName, EventId, Revision, StateChange, Write};

/// What a turn, an output or a change is reckoned to hold, beside JSON.
const ITEM_BYTES: usize = 256;

/// What the turn in progress has done. An async handler's lasts through all its polls.
#[derive(Default)]
pub struct Turn {
    pub outputs: Vec<Output>,
    pub changes: Vec<Change>,
    /// The stored event that it handles.
    pub receipt: Option<EventId>,
    pub is_read_only: bool,
    pub forgets: bool,
}

/// Turns that have succeeded, and share one write.
#[derive(Default)]
struct Pending {
    /// Only the newest.
    state: StateChange,
    changes: Vec<Change>,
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
        !matches!(self.next.state, StateChange::Keep) || !self.next.changes.is_empty()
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
            .map_or(0, |submitted| state_bytes(&submitted.write.state));
        self.bytes_of_turns() + state_bytes(&self.next.state) + submitted
    }

    pub fn set_state(&mut self, state: StateChange) {
        self.next.state = state;
        self.next.bytes += ITEM_BYTES;
    }

    pub fn add_change(&mut self, change: Change) {
        self.next.bytes += ITEM_BYTES
            + if let Change::Insert(new) = &change {
                new.json.len()
            } else {
                0
            };
        self.next.changes.push(change);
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
                state,
                changes,
                outputs,
                bytes,
            } = mem::take(&mut self.next);
            let write = Arc::new(Write {
                entity: entity.clone(),
                expected: self.revision,
                fence: fence(),
                state,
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
    pub fn confirm(&mut self, commit: Revision) -> Option<(Arc<Write>, Vec<Output>)> {
        let Submitted { write, outputs, .. } = self.submitted.take()?;
        match write.state {
            StateChange::Keep => {}
            StateChange::Put { .. } => self.revision = Some(commit),
            StateChange::Delete => self.revision = None,
        }
        Some((write, outputs))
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

    pub fn unconfirmed(&self) -> impl Iterator<Item = &Change> {
        self.submitted
            .iter()
            .flat_map(|submitted| &submitted.write.changes)
            .chain(&self.next.changes)
    }
}
