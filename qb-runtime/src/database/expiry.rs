//! Deletes the request ids that have expired, a page in each round of the writer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::backend::Backend;
use super::clock::Timestamp;
use super::error::StoreError;
use super::records::{IDS, Listing, RecordChanges, expiry_in, expiry_rank, starting_with};

const IDS_IN_STEP: usize = 4096;
/// Ids expire all the time, and are deleted together.
const PAUSE: Duration = Duration::from_secs(1);

/// When to look next, by the name of the entities.
#[derive(Default)]
pub struct Expiry(BTreeMap<Arc<str>, Timestamp>);

impl Expiry {
    pub fn look_at(&mut self, entities: &Arc<str>, time: Timestamp) {
        let next = self.0.entry(entities.clone()).or_insert(time);
        *next = time.min(*next);
    }

    pub fn expect(&mut self, entities: &Arc<str>, changes: &RecordChanges) {
        let ids = changes.changed.range(starting_with(IDS));
        if let Some(time) = ids
            .filter_map(|(_, record)| expiry_in(record.as_ref()?.rank.as_ref()?))
            .min()
        {
            self.look_at(entities, time.after(PAUSE));
        }
    }

    pub fn next(&self) -> Option<Timestamp> {
        self.0.values().min().copied()
    }

    pub fn step(&mut self, backend: &mut dyn Backend, now: Timestamp) -> Result<(), StoreError> {
        let due = self.0.iter_mut().filter(|(_, time)| **time <= now);
        let Some((entities, next)) = due.min_by_key(|(_, time)| **time) else {
            return Ok(());
        };
        *next = now.after(PAUSE);
        let (entities, ids) = (entities.clone(), starting_with(IDS));
        let first = backend.list(&Listing::of_ranks(&entities, ids.clone(), 1))?;
        match first.first().and_then(|first| expiry_in(&first.rank)) {
            None => _ = self.0.remove(&entities),
            Some(time) if time >= now => *next = time.after(PAUSE),
            Some(_) => {
                let expired =
                    Listing::of_ranks(&entities, ids.start..expiry_rank(now), IDS_IN_STEP);
                if backend.delete_listed(&expired)? == IDS_IN_STEP {
                    *next = now;
                }
            }
        }
        Ok(())
    }
}
