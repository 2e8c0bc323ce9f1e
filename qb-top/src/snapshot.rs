//! What the console says, as docs/observing.md describes it.

use std::io;

use serde::Deserialize;

use crate::text::Text;

const VERSION: u32 = 1;

#[derive(Debug, Deserialize)]
pub struct Snapshot {
    pub pid: u32,
    pub uptime_seconds: f64,
    pub cores: Vec<Core>,
    pub types: Vec<Type>,
    pub actors: Vec<Actor>,
    pub related: Vec<Actor>,
    pub cycles: Vec<Vec<Text>>,
    pub failures: Vec<Incident>,
    pub dead_letters: Vec<Incident>,
}

#[derive(Debug, Deserialize)]
pub struct Core {
    pub index: usize,
    pub load: f64,
    pub waiting: Option<u64>,
    pub is_blocked: bool,
    pub blocked_by: Option<Text>,
    pub has_failed: bool,
    pub actors: u64,
    pub handled: u64,
    pub dead_letters: u64,
    pub restarts: u64,
}

#[derive(Debug, Deserialize)]
pub struct Type {
    pub name: Text,
    pub actors: u64,
    pub waiting: u64,
    pub failures: u64,
    pub cpu_share: f64,
}

#[derive(Debug, Deserialize)]
pub struct Actor {
    pub id: Text,
    pub name: Text,
    pub actor_type: Text,
    pub core: usize,
    pub parent: Option<Text>,
    pub waiting: Option<u64>,
    pub postponed: u64,
    pub restarts: u64,
    pub event: Option<Text>,
    pub busy_seconds: Option<f64>,
    pub waits_for: Option<Text>,
    pub cpu_share: f64,
}

#[derive(Debug, Deserialize)]
pub struct Incident {
    pub actor: Text,
    pub actor_name: Option<Text>,
    pub event: Option<Text>,
    pub cause: Text,
    pub age_seconds: f64,
    pub times: u64,
}

impl Snapshot {
    pub fn parse(line: &str) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let garbled = |error| io::Error::other(format!("the answer is no snapshot: {error}"));
        match serde_json::from_str(line).map_err(garbled)? {
            Header { version: VERSION } => serde_json::from_str(line).map_err(garbled),
            Header { version } => Err(io::Error::other(format!(
                "the engine speaks version {version} and this qb-top {VERSION}: install the qb-top of the engine's release"
            ))),
        }
    }

    pub fn all_actors(&self) -> impl Iterator<Item = &Actor> {
        self.actors.iter().chain(&self.related)
    }

    pub fn actor(&self, id: &Text) -> Option<&Actor> {
        self.all_actors().find(|actor| actor.id == *id)
    }

    /// The id stands in for an actor that the snapshot does not describe.
    pub fn name_of<'a>(&'a self, id: &'a Text) -> &'a Text {
        self.actor(id).map_or(id, |actor| &actor.name)
    }

    /// From a share of the time spent in actors to a share of one core, as `top` counts.
    pub fn cpu(&self, share: f64) -> f64 {
        share * self.cores.iter().map(|core| core.load).sum::<f64>()
    }

    pub fn total(&self, of_core: impl Fn(&Core) -> u64) -> u64 {
        self.cores.iter().map(of_core).fold(0, u64::saturating_add)
    }
}

impl Incident {
    pub fn name(&self) -> &Text {
        self.actor_name.as_ref().unwrap_or(&self.actor)
    }
}
