//! Notices what an operator in another process has done to the store. A cluster's hosts need not: they scan each second.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::backend::Backend;
use super::scanner::Scan;
use crate::sys::Time;

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct OutsideChanges {
    names: BTreeSet<Arc<str>>,
    last_seen: Option<i64>,
    /// `None` if no other process has the store.
    next_look: Option<Time>,
}

impl OutsideChanges {
    pub fn new(is_simulated: bool) -> Self {
        Self {
            names: BTreeSet::new(),
            last_seen: None,
            next_look: (!is_simulated).then(Time::default),
        }
    }

    pub fn follow(&mut self, scan: &Scan) {
        self.names
            .extend(scan.shards.is_none().then(|| scan.entities.clone()));
    }

    pub fn time_to_look(&self, now: Time) -> Option<Duration> {
        Some(
            self.next_look
                .filter(|_| !self.names.is_empty())?
                .since(now),
        )
    }

    /// The scans that find what has changed. The first look comes before the first scan, so it needs none.
    pub fn look(&mut self, backend: &mut dyn Backend, now: Time) -> impl Iterator<Item = Scan> {
        let mut has_changed = false;
        if self.time_to_look(now) == Some(Duration::ZERO) {
            let is_first = self.next_look == Some(Time::default());
            self.next_look = Some(now.after(LOOK_EVERY));
            match backend.outside_changes() {
                Ok(None) => self.next_look = None,
                Ok(Some(seen)) => {
                    has_changed = self.last_seen.replace(seen) != Some(seen) && !is_first
                }
                // Loads and commits report a store that fails.
                Err(_) => {}
            }
        }
        self.names
            .iter()
            .filter(move |_| has_changed)
            .map(|entities| Scan {
                entities: entities.clone(),
                new_owner_of: None,
                shards: None,
            })
    }
}
