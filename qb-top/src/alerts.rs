//! What is wrong, in one line for each culprit.

use crate::durable::troubles;
use crate::snapshot::{Incident, Snapshot};
use crate::table::{cut, time};
use crate::text::Text;

const BACKLOG: u64 = 100;
const SLOW_SECONDS: f64 = 5.0;
const RESTARTS_IN_A_LOOP: u64 = 3;
const RECENT_SECONDS: f64 = 60.0;
/// A long name leaves room for what is said of it.
const NAME_WIDTH: usize = 28;

/// The worst of each kind come first, so that many of one kind do not hide another.
pub fn alerts(snapshot: &Snapshot) -> Vec<String> {
    let kinds = [cores, cycles, stores, restart_loops, backlogs].map(|kind| kind(snapshot));
    let ranked = kinds
        .into_iter()
        .flat_map(|kind| kind.into_iter().enumerate());
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, line)| line).collect()
}

fn short(name: &Text) -> String {
    cut(name, NAME_WIDTH)
}

fn event(event: Option<&Text>) -> &str {
    event.map_or("a hook", |event| event)
}

fn cores(snapshot: &Snapshot) -> Vec<String> {
    let lines = snapshot.cores.iter().filter_map(|core| {
        let index = core.index;
        match core.blocked_by.as_ref().and_then(|id| snapshot.actor(id)) {
            Some(actor) => Some(format!(
                "BLOCKED  {} has kept core {index} for {} in {}",
                short(&actor.name),
                time(actor.busy_seconds.unwrap_or(0.0)),
                event(actor.event.as_ref()),
            )),
            None if core.is_blocked => Some(format!("BLOCKED  core {index} does not answer")),
            None if core.has_failed => Some(format!("FAILED   a panic has stopped core {index}")),
            None => None,
        }
    });
    lines.collect()
}

fn cycles(snapshot: &Snapshot) -> Vec<String> {
    let describe = |cycle: &Vec<Text>| {
        let names = cycle.iter().chain(cycle.first()).take(20);
        let names: Vec<_> = names.map(|id| short(snapshot.name_of(id))).collect();
        format!("DEADLOCK {}", names.join(" awaits "))
    };
    snapshot.cycles.iter().map(describe).collect()
}

fn stores(snapshot: &Snapshot) -> Vec<String> {
    let errors = snapshot
        .stores
        .iter()
        .filter_map(|store| Some(format!("STORE    {}", store.error.as_ref()?)));
    let entities = snapshot.stores.iter().flat_map(|store| &store.entities);
    errors.chain(entities.flat_map(troubles)).collect()
}

fn restart_loops(snapshot: &Snapshot) -> Vec<String> {
    // A run that is stuck reports each try, restarts nothing, and has a line of its own.
    let is_of_run = |failure: &&Incident| {
        let mut entities = snapshot.stores.iter().flat_map(|store| &store.entities);
        failure.event.is_none()
            && entities.any(|of| {
                of.failing_runs + of.paused_runs > 0
                    && failure.name().starts_with(&format!("{}/", of.name))
            })
    };
    let lines = snapshot
        .failures
        .iter()
        .filter(|failure| !is_of_run(failure))
        .filter_map(|failure| {
            let restarts = snapshot.actor(&failure.actor).map_or(0, |it| it.restarts);
            let times = failure.times.max(restarts);
            (times >= RESTARTS_IN_A_LOOP && failure.age_seconds < RECENT_SECONDS).then(|| {
                let (name, event) = (short(failure.name()), event(failure.event.as_ref()));
                format!(
                    "RESTARTS {name} has failed {times} times, last in {event}: {}",
                    failure.cause
                )
            })
        });
    lines.collect()
}

fn backlogs(snapshot: &Snapshot) -> Vec<String> {
    let lines = snapshot.actors.iter().filter_map(|actor| {
        let (name, waiting) = (short(&actor.name), actor.waiting?);
        let busy = actor.busy_seconds.map(|seconds| {
            format!(
                "has been in {} for {}",
                event(actor.event.as_ref()),
                time(seconds)
            )
        });
        let is_slow = actor.busy_seconds >= Some(SLOW_SECONDS)
            && !snapshot.cycles.iter().any(|it| it.contains(&actor.id));
        match busy {
            Some(busy) if waiting >= BACKLOG => {
                Some(format!("BACKLOG  {name} has {waiting} waiting, and {busy}"))
            }
            None if waiting >= BACKLOG => Some(format!("BACKLOG  {name} has {waiting} waiting")),
            _ if actor.postponed >= BACKLOG => {
                Some(format!("BACKLOG  {name} has {} postponed", actor.postponed))
            }
            Some(busy) if is_slow => Some(format!("SLOW     {name} {busy}")),
            _ => None,
        }
    });
    lines.collect()
}
