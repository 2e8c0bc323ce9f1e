//! A snapshot as the console writes it. docs/observing.md describes the format.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::actor::EngineHandle;
use crate::inspect::actor_info::ActorInfo;
use crate::inspect::snapshot::{CoreInfo, Incident, Snapshot, TypeInfo};
use crate::outcome::ActorId;
use crate::scheduler::Shared;

/// It rises only when a field goes or changes its meaning.
const VERSION: u32 = 1;
const MAX_TEXT_BYTES: usize = 2048;

pub fn line(snapshot: &Snapshot, engine: &Arc<Shared>) -> String {
    let stats = EngineHandle::new(engine.clone()).stats();
    let core = |core: &CoreInfo| {
        let stats = stats.core(core.index());
        json!({
            "index": core.index(),
            "load": core.load(),
            "waiting": core.waiting(),
            "is_blocked": core.is_blocked(),
            "blocked_by": core.blocked_by().map(id),
            "has_failed": core.has_failed(),
            "actors": stats.actors(),
            "handled": stats.handled(),
            "dead_letters": stats.dead_letters(),
            "restarts": stats.restarts(),
        })
    };
    let cycle = |cycle: &Vec<ActorId>| cycle.iter().copied().map(id).collect();
    let all = json!({
        "version": VERSION,
        "pid": std::process::id(),
        "uptime_seconds": engine.clock.now().since(Default::default()).as_secs_f64(),
        "cores": list(snapshot.cores(), core),
        "types": list(snapshot.types(), of_type),
        "actors": list(snapshot.actors(), actor),
        "related": list(&snapshot.related, actor),
        "cycles": list(snapshot.cycles(), cycle),
        "failures": list(snapshot.failures(), incident),
        "dead_letters": list(snapshot.dead_letters(), incident),
    });
    format!("{all}\n")
}

fn list<T>(items: &[T], write: impl Fn(&T) -> Value) -> Value {
    items.iter().map(write).collect()
}

fn id(id: ActorId) -> String {
    id.to_string()
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn of_type(of: &TypeInfo) -> Value {
    json!({
        "name": of.name(),
        "actors": of.actors(),
        "waiting": of.waiting(),
        "failures": of.failures(),
        "cpu_share": of.cpu_share(),
    })
}

fn actor(actor: &ActorInfo) -> Value {
    json!({
        "id": id(actor.id()),
        "name": cut(actor.name()),
        "actor_type": actor.actor_type(),
        "core": actor.core(),
        "parent": actor.parent().map(id),
        "waiting": actor.waiting(),
        "postponed": actor.postponed(),
        "restarts": actor.restarts(),
        "event": actor.event(),
        "busy_seconds": actor.busy_for().map(|time| time.as_secs_f64()),
        "waits_for": actor.waits_for().map(id),
        "cpu_share": actor.cpu_share(),
    })
}

fn incident(incident: &Incident) -> Value {
    json!({
        "actor": id(incident.actor()),
        "actor_name": incident.actor_name().map(cut),
        "event": incident.event(),
        "cause": cut(incident.cause()),
        "age_seconds": incident.age().as_secs_f64(),
        "times": incident.times(),
    })
}
