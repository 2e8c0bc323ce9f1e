//! A store's figures, for the feature `metrics`.

use std::sync::Arc;
use std::sync::atomic::Ordering;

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
const COMMIT_TIME: Metric = Metric(
    "qb_store_commit_microseconds_total",
    "The time that committed transactions took.",
);

/// What the store did for an earlier engine has been published by that one.
pub fn publish(store: &Store, engine: &Shared) {
    let (weak, before) = (Arc::downgrade(&store.0), store.stats());
    let micros = |store: &Store| store.0.commit_micros.load(Ordering::Relaxed);
    let micros_before = micros(store);
    Sources::add(engine, move || {
        let store = Store(weak.upgrade()?);
        let stats = store.stats();
        Some(vec![
            (COMMITS, stats.commits() - before.commits()),
            (
                FAILED_COMMITS,
                stats.failed_commits() - before.failed_commits(),
            ),
            (WRITES, stats.writes() - before.writes()),
            (COMMIT_TIME, micros(&store) - micros_before),
        ])
    });
}
