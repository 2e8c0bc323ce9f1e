//! Reads that are no entity's own: queries, logs, and what an operator looks at. They have threads and a connection of
//! their own, so a long one holds up no commit.

use std::sync::LazyLock;

use super::backend::Backend;
use super::error::StoreError;
use super::handle::Store;
use super::records::{Path, RecordQuery, StoredRecord};
use super::rows::EntityName;
use crate::ask::{self, Ask};
use crate::sys::BlockingPool;

pub static POOL: LazyLock<BlockingPool> = LazyLock::new(|| BlockingPool::new("qb-query", 4));

/// An ask for what `work` returns. It is `Refused` if that fails.
pub fn off_core<T, F>(work: F) -> impl Ask<Reply = T>
where
    T: Send + 'static,
    F: FnOnce() -> Result<T, StoreError> + Send + 'static,
{
    ask::blocking_on(&POOL, work).and_ask(|result| result.map_or_else(ask::fail, ask::ready))
}

impl Store {
    pub(crate) fn with_reader<T>(
        &self,
        work: impl FnOnce(&mut dyn Backend) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut reader = self.0.reader.lock();
        if reader.is_none() {
            *reader = self.with_backend(|backend| backend.another())?;
        }
        match &mut *reader {
            Some(own) => {
                let outcome = work(&mut **own);
                parking_lot::MutexGuard::unlock_fair(reader);
                outcome
            }
            None => self.with_backend(work),
        }
    }

    /// Reads pages until there is no more, or more than `max_bytes`.
    pub(crate) fn read_records(
        &self,
        entity: &EntityName,
        paths: std::ops::Range<Path>,
        max_bytes: usize,
    ) -> Result<Vec<StoredRecord>, StoreError> {
        let (mut rest, mut all, mut bytes) = (Some(paths), Vec::new(), 0);
        while let Some(paths) = rest.filter(|_| bytes <= max_bytes) {
            let query = [(entity.clone(), RecordQuery::page_of(paths.clone()))];
            let page = self
                .with_reader(|backend| backend.records(&query, super::read::ROUND_BYTES))?
                .swap_remove(0);
            rest = page.rest_of(paths);
            bytes += page
                .records
                .iter()
                .map(|record| record.value.len())
                .sum::<usize>();
            all.extend(page.records);
        }
        Ok(all)
    }
}
