//! The scanners of one session. They take turns, so a round reads one page however many names there are.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::backend::Backend;
use super::clock::Timestamp;
use super::error::StoreError;
use super::scanner::{Scan, Scanner};
use crate::entity::Key;

/// In a cluster, a scan is repeated before this has passed, so it need not look further ahead.
pub const LOOK_AHEAD: Duration = Duration::from_secs(3);

/// Keys that have events due, with the name of their entities.
type DueKeys = (Arc<str>, Vec<Key>);

#[derive(Default)]
pub struct Scanners {
    all: VecDeque<Scanner>,
    /// Scans that have yet to begin, by name.
    requested: BTreeMap<Arc<str>, Scan>,
}

impl Scanners {
    pub fn of(&mut self, entities: &str) -> Option<&mut Scanner> {
        self.all
            .iter_mut()
            .find(|scanner| **scanner.entities() == *entities)
    }

    pub fn request(&mut self, scans: impl Iterator<Item = Scan>) {
        for mut scan in scans {
            if self.of(&scan.entities).is_none() {
                self.all.push_back(Scanner::idle(scan.clone()));
            }
            let earlier = self.requested.remove(&scan.entities);
            scan.new_owner_of = scan.new_owner_of.or_else(|| earlier?.new_owner_of);
            self.requested.insert(scan.entities.clone(), scan);
        }
    }

    pub fn next_read(&self) -> Option<Timestamp> {
        let requested = (!self.requested.is_empty()).then_some(Timestamp::NONE);
        self.all
            .iter()
            .filter_map(|scanner| scanner.next_read)
            .chain(requested)
            .min()
    }

    /// `step` is by how much the system's clock has been set back.
    pub fn follow_clock(&mut self, now: Timestamp, step: Option<Duration>) {
        for scanner in &mut self.all {
            scanner.follow_clock(now);
            if let Some(step) = step {
                scanner.clock_was_set_back(step);
            }
        }
    }

    pub fn read(
        &mut self,
        backend: &mut dyn Backend,
        now: Timestamp,
    ) -> Result<Option<DueKeys>, StoreError> {
        if !self.requested.is_empty() {
            self.begin_requested(backend, now)?;
        }
        let is_due = |scanner: &Scanner| scanner.next_read.is_some_and(|next| next <= now);
        let Some(place) = self.all.iter().position(is_due) else {
            return Ok(None);
        };
        self.all.rotate_left(place + 1);
        let scanner = self.all.back_mut().expect("it has just been put there");
        Ok(Some((
            scanner.entities().clone(),
            scanner.read(backend, now)?,
        )))
    }

    /// A cluster scans every name each second, so one call first finds those that have anything.
    fn begin_requested(
        &mut self,
        backend: &mut dyn Backend,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let shared = Vec::from_iter(self.requested.values().filter(|scan| scan.shards.is_some()));
        let mut have_events = match shared[..] {
            [] => Vec::new(),
            _ => backend.have_events(&shared, now.after(LOOK_AHEAD))?,
        }
        .into_iter();
        for (entities, scan) in std::mem::take(&mut self.requested) {
            let has_events =
                scan.shards.is_none() || have_events.next() == Some(true) || scan.looks_for_runs();
            match self.of(&entities) {
                Some(scanner) if has_events => scanner.restart(scan, now),
                Some(scanner) => scanner.set_shards(scan.shards),
                None => unreachable!("`request` has made it"),
            }
        }
        Ok(())
    }
}
