use std::sync::Arc;
use std::time::Duration;

use crate::outcome::ActorId;

/// One actor, as a [`Snapshot`](crate::Snapshot) or [`inspect_actor`](crate::EngineHandle::inspect_actor) found it.
///
/// Only its own core can count what an actor holds. While that core is blocked, [`waiting`](Self::waiting) is `None`,
/// and `parent`, `postponed` and `restarts` read as if there were none.
#[derive(Clone, Debug)]
pub struct ActorInfo {
    pub(super) id: ActorId,
    pub(super) own_name: Option<Arc<str>>,
    pub(super) actor_type: &'static str,
    pub(super) core: usize,
    pub(super) parent: Option<ActorId>,
    pub(super) waiting: Option<usize>,
    pub(super) postponed: usize,
    pub(super) restarts: u64,
    pub(super) event: Option<&'static str>,
    pub(super) busy_for: Option<Duration>,
    pub(super) waits_for: Option<ActorId>,
    pub(super) cpu_share: f64,
}

impl ActorInfo {
    /// An actor of which nothing else is known yet.
    pub(super) fn new(id: ActorId, actor_type: &'static str, core: usize) -> Self {
        Self {
            id,
            own_name: None,
            actor_type,
            core,
            parent: None,
            waiting: None,
            postponed: 0,
            restarts: 0,
            event: None,
            busy_for: None,
            waits_for: None,
            cpu_share: 0.0,
        }
    }

    /// The actor's id.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// What logs call it: its own name, such as `carts/7`, or else [`actor_type`](Self::actor_type).
    pub fn name(&self) -> &str {
        self.own_name.as_deref().unwrap_or(self.actor_type)
    }

    /// The `name` in its `#[actor]` attribute, or else the name of its type. It is `unknown` for an actor that is not
    /// built yet, or whose core another actor blocks.
    pub fn actor_type(&self) -> &str {
        self.actor_type
    }

    /// The index of its core.
    pub fn core(&self) -> usize {
        self.core
    }

    /// The actor that spawned it as a child.
    pub fn parent(&self) -> Option<ActorId> {
        self.parent
    }

    /// The events that have been sent to it and not yet offered to it, or `None` if its core could not count them.
    pub fn waiting(&self) -> Option<usize> {
        self.waiting
    }

    /// The events that it has postponed.
    pub fn postponed(&self) -> usize {
        self.postponed
    }

    /// How often its supervisor has restarted it.
    pub fn restarts(&self) -> u64 {
        self.restarts
    }

    /// The type name of the event that its async handler is for, or with which it blocks its core.
    pub fn event(&self) -> Option<&str> {
        self.event
    }

    /// How long it has been in its async handler or hook. If it blocks its core: since that was first noticed.
    pub fn busy_for(&self) -> Option<Duration> {
        self.busy_for
    }

    /// The actor whose reply its async handler awaits. Of several, one that is in a cycle with it goes first. An entity
    /// is known here only while it is in an async handler itself.
    pub fn waits_for(&self) -> Option<ActorId> {
        self.waits_for
    }

    /// Its share, from 0 to 1, of the time that the cores spent in actors while they were sampled.
    pub fn cpu_share(&self) -> f64 {
        self.cpu_share
    }
}
