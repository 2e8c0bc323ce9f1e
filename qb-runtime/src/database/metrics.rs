//! A store's figures, for the feature `metrics`.

use std::sync::Arc;

use super::handle::Store;
use crate::inspect::{Metric, Sources};
use crate::scheduler::Shared;

const COMMITS: Metric = Metric(
    "qb_store_commits_total",
    "Transactions that stores committed.",
);
const FAILED_COMMITS: Metric = Metric("qb_store_failed_commits_total", "Transactions that failed.");
const WRITES: Metric = Metric(
    "qb_store_writes_total",
    "Writes of entities in committed transactions.",
);

/// What the store did for an earlier engine has been published by that one.
pub fn publish(store: &Store, engine: &Shared) {
    let (weak, before) = (Arc::downgrade(&store.0), store.stats());
    Sources::add(engine, move || {
        let stats = Store(weak.upgrade()?).stats();
        Some(vec![
            (COMMITS, stats.commits() - before.commits()),
            (
                FAILED_COMMITS,
                stats.failed_commits() - before.failed_commits(),
            ),
            (WRITES, stats.writes() - before.writes()),
        ])
    });
}
