//! A snapshot as the console writes it.

use std::sync::Arc;

use crate::actor::EngineHandle;
use crate::inspect::actor_info::ActorInfo;
use crate::inspect::console_schema as schema;
use crate::inspect::snapshot::{CoreInfo, Incident, Snapshot, TypeInfo};
use crate::outcome::ActorId;
use crate::scheduler::Shared;

const MAX_TEXT_BYTES: usize = 2048;

pub fn line(snapshot: &Snapshot, engine: &Arc<Shared>) -> String {
    let stats = EngineHandle::new(engine.clone()).stats();
    let core = |core: &CoreInfo| {
        let stats = stats.core(core.index());
        schema::Core {
            index: core.index(),
            load: core.load(),
            waiting: core.waiting().map(|count| count as u64),
            is_blocked: core.is_blocked(),
            blocked_by: core.blocked_by().map(id),
            has_failed: core.has_failed(),
            actors: stats.actors() as u64,
            handled: stats.handled(),
            dead_letters: stats.dead_letters(),
            restarts: stats.restarts(),
        }
    };
    let cycle = |cycle: &Vec<ActorId>| cycle.iter().copied().map(id).collect();
    let all = schema::Snapshot {
        version: schema::VERSION,
        pid: std::process::id(),
        uptime_seconds: engine.clock.now().since(Default::default()).as_secs_f64(),
        cores: list(snapshot.cores(), core),
        types: list(snapshot.types(), of_type),
        actors: list(snapshot.actors(), actor),
        related: list(&snapshot.related, actor),
        cycles: list(snapshot.cycles(), cycle),
        failures: list(snapshot.failures(), incident),
        dead_letters: list(snapshot.dead_letters(), incident),
        stores: snapshot.stores.clone(),
        clusters: snapshot.clusters.clone(),
    };
    serde_json::to_string(&all).expect("it is text and numbers") + "\n"
}

fn list<T, U>(items: &[T], write: impl Fn(&T) -> U) -> Vec<U> {
    items.iter().map(write).collect()
}

fn id(id: ActorId) -> String {
    id.to_string()
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

fn of_type(of: &TypeInfo) -> schema::Type<String> {
    schema::Type {
        name: cut(of.name()),
        actors: of.actors() as u64,
        waiting: of.waiting() as u64,
        failures: of.failures(),
        cpu_share: of.cpu_share(),
    }
}

fn actor(actor: &ActorInfo) -> schema::Actor<String> {
    schema::Actor {
        id: id(actor.id()),
        name: cut(actor.name()),
        actor_type: cut(actor.actor_type()),
        core: actor.core(),
        parent: actor.parent().map(id),
        waiting: actor.waiting().map(|count| count as u64),
        postponed: actor.postponed() as u64,
        restarts: actor.restarts(),
        event: actor.event().map(cut),
        busy_seconds: actor.busy_for().map(|time| time.as_secs_f64()),
        waits_for: actor.waits_for().map(id),
        cpu_share: actor.cpu_share(),
    }
}

fn incident(incident: &Incident) -> schema::Incident<String> {
    schema::Incident {
        actor: id(incident.actor()),
        actor_name: incident.actor_name().map(cut),
        event: incident.event().map(cut),
        cause: cut(incident.cause()),
        age_seconds: incident.age().as_secs_f64(),
        times: incident.times(),
    }
}
