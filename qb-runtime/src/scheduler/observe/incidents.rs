//! An engine's latest failures and dead letters, kept as text for snapshots.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::outcome::ActorId;
use crate::sys::Time;

/// Of each kind.
const KEPT: usize = 20;

#[derive(Clone)]
pub struct IncidentRecord {
    pub actor: ActorId,
    pub name: Option<Arc<str>>,
    pub event: Option<Box<str>>,
    pub cause: String,
    pub at: Time,
    /// How often the same has happened while it was kept.
    pub times: u64,
}

#[derive(Clone, Default)]
pub struct IncidentLog {
    /// Newest first.
    pub failures: VecDeque<IncidentRecord>,
    pub dead_letters: VecDeque<IncidentRecord>,
    /// Since the start, by actor type and core.
    pub failure_counts: BTreeMap<(Box<str>, usize), u64>,
}

#[derive(Default)]
pub struct Incidents(Mutex<IncidentLog>);

impl Incidents {
    pub fn add_failure(&self, actor_type: &str, core: usize, record: IncidentRecord) {
        let key = (actor_type.into(), core);
        let mut log = self.0.lock();
        *log.failure_counts.entry(key).or_default() += 1;
        keep(&mut log.failures, record);
    }

    pub fn add_dead_letter(&self, record: IncidentRecord) {
        keep(&mut self.0.lock().dead_letters, record);
    }

    pub fn read(&self) -> IncidentLog {
        self.0.lock().clone()
    }
}

/// Repeats share one record, so that a restart loop does not push everything else out.
fn keep(records: &mut VecDeque<IncidentRecord>, mut new: IncidentRecord) {
    let is_same = |old: &IncidentRecord| old.actor == new.actor && old.event == new.event;
    if let Some(old) = (records.iter().position(is_same)).and_then(|index| records.remove(index)) {
        new.times += old.times;
    }
    records.truncate(KEPT - 1);
    records.push_front(new);
}
