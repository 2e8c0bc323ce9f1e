//! Finds the keys of one name that have events due: those left by an earlier run, and reminders as their time comes.

use std::sync::Arc;

use super::backend::{Backend, EventId, PAGE_LEN};
use super::clock::Timestamp;
use super::error::StoreError;
use crate::entity::Key;

pub struct Scanner {
    pub entities: Arc<str>,
    left_over: LeftOver,
    /// Every delayed event up to this one has been announced.
    announced: (Timestamp, EventId),
    /// When to scan next, if ever.
    pub next_scan: Option<Timestamp>,
    restarts: bool,
}

enum LeftOver {
    After(Option<Key>),
    Done,
}

impl Scanner {
    pub fn new(entities: Arc<str>) -> Self {
        Self {
            entities,
            left_over: LeftOver::After(None),
            announced: (Timestamp::AT_ONCE, EventId::MAX),
            next_scan: Some(Timestamp::AT_ONCE),
            restarts: false,
        }
    }

    /// Has it look at everything again, once it has found all that is due.
    pub fn restart(&mut self, now: Timestamp) {
        self.restarts = true;
        if self.next_scan.is_none_or(|next| next > now) {
            *self = Self::new(self.entities.clone());
        }
    }

    /// A delayed event has been stored. Returns `false` if the scan has passed its time, and will not find it.
    pub fn expect(&mut self, due: Timestamp) -> bool {
        let is_ahead = due > self.announced.0;
        if is_ahead {
            self.next_scan = Some(self.next_scan.map_or(due, |next| next.min(due)));
        }
        is_ahead
    }

    /// Reads one page.
    pub fn scan(
        &mut self,
        backend: &mut dyn Backend,
        now: Timestamp,
    ) -> Result<Vec<Key>, StoreError> {
        if let LeftOver::After(last) = &self.left_over {
            let keys = backend.keys_with_events(&self.entities, last.as_ref())?;
            self.left_over = if keys.len() == PAGE_LEN {
                LeftOver::After(keys.last().cloned())
            } else {
                LeftOver::Done
            };
            return Ok(keys);
        }
        let mut page = backend.delayed(&self.entities, self.announced, now)?;
        let due = page.partition_point(|delayed| delayed.due <= now);
        self.next_scan = page
            .get(due)
            .map(|next| next.due)
            .or((due == PAGE_LEN).then_some(now));
        page.truncate(due);
        if let Some(last) = page.last() {
            self.announced = (last.due, last.id);
        }
        if self.restarts {
            self.restart(now);
        }
        Ok(page.into_iter().map(|delayed| delayed.key).collect())
    }
}
