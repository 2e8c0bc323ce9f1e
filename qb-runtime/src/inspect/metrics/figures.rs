//! Which metrics there are, and where each figure comes from.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::publisher::{Metric, Publisher};
use super::sources::Sources;
use crate::actor::EngineHandle;
use crate::inspect::survey::{Finding, Survey};
use crate::scheduler::Shared;

const ACTORS: Metric = Metric("qb_actors", "Actors alive, aggregators included.");
const PENDING_ASKS: Metric = Metric("qb_pending_asks", "Asks under way.");
const TIMERS: Metric = Metric("qb_timers", "Timers armed.");
const HANDLED: Metric = Metric("qb_handled_total", "Events handled.");
const DEAD_LETTERS: Metric = Metric("qb_dead_letters_total", "Events that no handler received.");
const LATE_REPLIES: Metric = Metric(
    "qb_late_replies_total",
    "Replies that came after their ask had ended.",
);
const RESTARTS: Metric = Metric("qb_restarts_total", "Restarts of supervised actors.");
const CORE_FAILED: Metric = Metric("qb_core_failed", "1 if a panic has stopped the core.");
const CORE_BLOCKED: Metric = Metric(
    "qb_core_blocked",
    "1 if one handler has kept the core for 100 ms or more.",
);
const CORE_LOAD: Metric = Metric(
    "qb_core_load_ratio",
    "The share of the last second that the core spent in actors.",
);
const TYPE_ACTORS: Metric = Metric("qb_type_actors", "Actors of the type that are alive.");
const TYPE_WAITING: Metric = Metric(
    "qb_type_waiting_events",
    "Events that wait for actors of the type.",
);
const TYPE_LOAD: Metric = Metric(
    "qb_type_load_ratio",
    "The share of the last second that the core spent in actors of the type.",
);
const TYPE_FAILURES: Metric = Metric("qb_type_failures_total", "Failures of actors of the type.");

/// The figures that can be read without the cores' help.
pub fn of_counters(engine: &Arc<Shared>, publisher: &mut Publisher) {
    let stats = EngineHandle::new(engine.clone()).stats();
    for index in 0..engine.ports.len() {
        let (core, label) = (stats.core(index), index.to_string());
        let labels = &[("core", label.as_str())];
        publisher.gauge(ACTORS, labels, core.actors());
        publisher.gauge(PENDING_ASKS, labels, core.pending_asks());
        publisher.gauge(TIMERS, labels, core.timers());
        publisher.gauge(CORE_FAILED, labels, core.has_failed().into());
        publisher.counter(HANDLED, labels, core.handled());
        publisher.counter(DEAD_LETTERS, labels, core.dead_letters());
        publisher.counter(LATE_REPLIES, labels, core.late_replies());
        publisher.counter(RESTARTS, labels, core.restarts());
    }
    Sources::publish(engine);
    for ((name, core), count) in engine.incidents.read().failure_counts {
        let core = core.to_string();
        publisher.counter(TYPE_FAILURES, &[("core", &core), ("type", &name)], count);
    }
}

#[derive(Default)]
struct OfType {
    actors: usize,
    waiting: usize,
    samples: u32,
}

pub fn of_survey(survey: &Survey, publisher: &mut Publisher) {
    for (index, finding) in survey.cores.iter().enumerate() {
        let core = index.to_string();
        let is_blocked = matches!(finding, Finding::Blocked(..));
        publisher.gauge(CORE_BLOCKED, &[("core", &core)], is_blocked.into());
        let load = survey.load(survey.samples.busy(index));
        publisher.set(CORE_LOAD, &[("core", &core)], load);

        // A type whose last actor has ended goes to zero.
        let known = publisher.types_on(TYPE_LOAD, &core);
        let mut types: BTreeMap<_, _> = known
            .iter()
            .map(|name| (&**name, OfType::default()))
            .collect();
        for (turn, samples) in survey.samples.actors(index) {
            types.entry(turn.vtable.name()).or_default().samples += samples;
        }
        if let Finding::Counted(counts) = finding {
            for count in &counts.types {
                let of = types.entry(count.vtable.name()).or_default();
                of.actors += count.actors;
                of.waiting += count.waiting;
            }
        }
        for (name, of) in types {
            let labels = &[("core", core.as_str()), ("type", name)];
            publisher.set(TYPE_LOAD, labels, survey.load(of.samples));
            // A core that could not count keeps its last figures.
            if matches!(finding, Finding::Counted(_)) {
                publisher.gauge(TYPE_ACTORS, labels, of.actors);
                publisher.gauge(TYPE_WAITING, labels, of.waiting);
            }
        }
    }
}
