//! Finds handlers that block their core, by sampling what each core says it is running.

use std::fmt;
use std::time::{Duration, Instant};

use crate::outcome::{ActorId, catch};
use crate::scheduler::Shared;

/// A handler, or a Tokio task, that has kept its core for too long. See [`Builder::on_stall`](crate::Builder::on_stall).
#[derive(Clone, Debug)]
pub struct Stall {
    core: usize,
    actor: ActorId,
    actor_type: &'static str,
    event: Option<&'static str>,
    duration: Duration,
}

impl Stall {
    /// The index of the core that is blocked.
    pub fn core(&self) -> usize {
        self.core
    }

    /// The actor that blocks it.
    pub fn actor(&self) -> ActorId {
        self.actor
    }

    /// The `name` in that actor's `#[actor]` attribute, or else the name of its type. For a task it is "a Tokio task",
    /// and `actor` names no actor.
    pub fn actor_type(&self) -> &'static str {
        self.actor_type
    }

    /// The type name of the event being handled. `None` in a hook, a factory or a `Drop`.
    pub fn event(&self) -> Option<&'static str> {
        self.event
    }

    /// For at least how long it had been running when it was found.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} has blocked core {} for {:?}",
            self.actor_type, self.core, self.duration
        )?;
        self.event.map_or(Ok(()), |event| write!(f, " on {event}"))
    }
}

pub struct StallDetector {
    threshold: Duration,
    hook: Box<dyn Fn(Stall) + Send + Sync>,
    /// By core: the beginning of the last stall that was reported.
    reported: Vec<Option<Instant>>,
}

impl StallDetector {
    pub fn new(threshold: Duration, hook: Box<dyn Fn(Stall) + Send + Sync>) -> Self {
        Self {
            threshold,
            hook,
            reported: Vec::new(),
        }
    }

    pub fn period(&self) -> Duration {
        (self.threshold / 4).max(Duration::from_micros(100))
    }

    pub fn sample(&mut self, engine: &Shared) {
        self.reported.resize(engine.ports.len(), None);
        for (core, (port, reported)) in engine.ports.iter().zip(&mut self.reported).enumerate() {
            if let (Some(running), since) = port.probe()
                && since.elapsed() >= self.threshold
                && reported.replace(since) != Some(since)
            {
                let (actor, actor_type, event) =
                    (running.actor, running.vtable.name(), running.info.event());
                tracing::warn!(target: "qb", actor = actor_type, id = %actor, core, event, "core stalled");
                if let Err(cause) = catch(|| {
                    (self.hook)(Stall {
                        core,
                        actor,
                        actor_type,
                        event,
                        duration: since.elapsed(),
                    })
                }) {
                    engine.report_unowned(actor, core, event, *cause);
                }
            }
        }
    }
}
