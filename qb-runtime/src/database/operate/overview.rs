//! What waits in a store, by the name of its entities.

use std::sync::Arc;

use super::run_info::MAX_JOURNAL_BYTES;
use super::{entity_name, event_info};
use crate::ask::Ask;
use crate::database::backend::MAX_COUNT;
use crate::database::error::StoreError;
use crate::database::handle::Store;
use crate::database::reader::off_core;
use crate::database::records::{Listing, following, starting_with};
use crate::database::runs::RunStatus;
use crate::entity::Key;
use crate::inspect::{EntitiesInfo, RunInfo};

const KEYS_IN_PAGE: usize = 100;
/// Of each status, an overview shows the runs of this many keys.
const EXAMPLES: usize = 5;

impl Store {
    /// An ask for what waits for each name of entities. Like the store's other asks, it is `Refused` if the store fails.
    pub fn overview(&self) -> impl Ask<Reply = Vec<EntitiesInfo>> + use<> {
        let store = self.clone();
        off_core(move || {
            let names = store.with_reader(|backend| backend.names())?;
            names.iter().map(|name| store.describe(name)).collect()
        })
    }

    /// An ask for the next 100 keys that have a state, after this one. It is empty at the end.
    pub fn keys(&self, entities: &str, after: Option<&str>) -> impl Ask<Reply = Vec<Key>> + use<> {
        let store = self.clone();
        let mut listing = Listing {
            is_of_records: false,
            ..Listing::of_ranks(&entities.into(), starting_with(""), KEYS_IN_PAGE)
        };
        listing.ranks.start = after.map_or_else(Vec::new, |key| following(key.as_bytes()));
        off_core(move || {
            store.check_name(&listing.entities)?;
            let page = store.with_reader(|backend| backend.list(&listing))?;
            Ok(page.into_iter().map(|listed| listed.key).collect())
        })
    }

    /// An ask for the runs that have this status, of the next 100 keys after this one. It is empty at the end.
    pub fn runs(
        &self,
        entities: &str,
        status: RunStatus,
        after: Option<&str>,
    ) -> impl Ask<Reply = Vec<RunInfo>> + use<> {
        let (store, entities, mut after) = (
            self.clone(),
            Arc::<str>::from(entities),
            after.map(Key::from),
        );
        off_core(move || {
            store.check_name(&entities)?;
            loop {
                let keys = store.keys_with_runs(&entities, status, after.as_ref(), KEYS_IN_PAGE)?;
                // They may all have gone on meanwhile.
                let runs = store.runs_among(&entities, &keys, status, MAX_JOURNAL_BYTES)?;
                if keys.is_empty() || !runs.is_empty() {
                    return Ok(runs);
                }
                after = keys.last().cloned();
            }
        })
    }

    /// A key comes once for each of its runs.
    fn keys_with_runs(
        &self,
        entities: &str,
        status: RunStatus,
        after: Option<&Key>,
        limit: usize,
    ) -> Result<Vec<Key>, StoreError> {
        let listing = Listing {
            first_key: after.map_or_else(Vec::new, |key| following(key.as_bytes())),
            ..Listing::of_ranks(&entities.into(), starting_with(status.rank()), limit)
        };
        let page = self.with_reader(|backend| backend.list(&listing))?;
        Ok(page.into_iter().map(|listed| listed.key).collect())
    }

    fn runs_among(
        &self,
        entities: &str,
        keys: &[Key],
        status: RunStatus,
        max_bytes: usize,
    ) -> Result<Vec<RunInfo>, StoreError> {
        let mut all = Vec::new();
        for same in keys.chunk_by(Key::eq) {
            let runs = self.runs_of(&entity_name(entities, &same[0]), max_bytes)?;
            let runs = runs.into_iter().filter(|run| run.status == status.as_str());
            all.extend(runs.map(|run| RunInfo {
                steps: Vec::new(),
                ..run
            }));
        }
        Ok(all)
    }

    pub(super) fn describe(&self, entities: &str) -> Result<EntitiesInfo, StoreError> {
        let now = self.now();
        let backlog = self.with_reader(|backend| backend.backlog(entities, now))?;
        let mut runs = Vec::new();
        let mut count = |status| {
            let keys = self.keys_with_runs(entities, status, None, MAX_COUNT)?;
            if status != RunStatus::Active {
                let examples =
                    self.runs_among(entities, &keys[..keys.len().min(EXAMPLES)], status, 0)?;
                runs.extend(examples.into_iter().take(EXAMPLES));
            }
            Ok::<_, StoreError>(keys.len() as u64)
        };
        Ok(EntitiesInfo {
            name: entities.to_owned(),
            due: backlog.due,
            oldest_due: backlog
                .oldest_due
                .map(|(key, since)| (key.to_string(), now.since(since).as_secs_f64())),
            blocked: backlog.blocked,
            unhandled: backlog.unhandled,
            set_aside: backlog.set_aside,
            set_aside_example: backlog.set_aside_example.map(|row| event_info(&row, now)),
            paused_runs: count(RunStatus::Paused)?,
            failing_runs: count(RunStatus::Failing)?,
            waiting_runs: count(RunStatus::Waiting)?,
            active_runs: count(RunStatus::Active)?,
            runs,
        })
    }
}
