//! The metrics of stores and clusters. Each host of a cluster publishes the same counts, so they do not add up.

use super::publisher::{Metric, Publisher};
use crate::inspect::durable::{ClusterInfo, Described, StoreInfo};
use crate::scheduler::Shared;

const DUE: Metric = Metric(
    "qb_events_due",
    "Stored events and reminders whose time has come.",
);
const OLDEST: Metric = Metric(
    "qb_events_oldest_due_seconds",
    "For how long the oldest of those has been due.",
);
const BLOCKED: Metric = Metric(
    "qb_events_blocked",
    "Stored events that have failed, or wait behind one that has.",
);
const UNHANDLED: Metric = Metric(
    "qb_events_unhandled",
    "Stored events that the program has no handler for.",
);
const SET_ASIDE: Metric = Metric(
    "qb_events_set_aside",
    "Stored events that have been set aside.",
);
const RUNS: Metric = Metric("qb_runs", "Runs of workflows that have not ended.");
const STORES_FAILING: Metric = Metric("qb_stores_failing", "Stores whose commits or reads fail.");
const HOSTS: Metric = Metric(
    "qb_cluster_hosts",
    "Hosts of the cluster that are not leaving.",
);
const SHARDS: Metric = Metric("qb_cluster_shards", "Shards that this host owns.");

pub fn publish(engine: &Shared, publisher: &mut Publisher) {
    let stores = Described::<StoreInfo>::read(engine);
    if !stores.is_empty() {
        let failing = stores.iter().filter(|store| store.error.is_some());
        publisher.gauge(STORES_FAILING, &[], failing.count());
    }
    for of in stores.iter().flat_map(|store| &store.entities) {
        let name = ("entities", of.name.as_str());
        let counts = [
            (DUE, of.due),
            (BLOCKED, of.blocked),
            (UNHANDLED, of.unhandled),
            (SET_ASIDE, of.set_aside),
        ];
        for (metric, count) in counts {
            publisher.set(metric, &[name], count as f64);
        }
        publisher.set(
            OLDEST,
            &[name],
            of.oldest_due.as_ref().map_or(0.0, |(_, age)| *age),
        );
        let runs = [
            ("active", of.active_runs),
            ("waiting", of.waiting_runs),
            ("failing", of.failing_runs),
            ("paused", of.paused_runs),
        ];
        for (status, count) in runs {
            publisher.set(RUNS, &[name, ("status", status)], count as f64);
        }
    }
    for cluster in Described::<ClusterInfo>::read(engine) {
        let (labels, hosts) = (&[("cluster", cluster.name.as_str())], cluster.hosts.iter());
        publisher.set(
            HOSTS,
            labels,
            hosts.clone().filter(|host| !host.is_leaving).count() as f64,
        );
        let own = hosts
            .filter(|host| host.is_this)
            .map(|host| host.shards as usize);
        publisher.gauge(SHARDS, labels, own.sum());
    }
}
