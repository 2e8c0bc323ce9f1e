//! What the simulator is told of a run. Without the feature `testkit`, none of it is compiled in.
#![cfg_attr(not(feature = "testkit"), allow(dead_code))]

use std::sync::Arc;

use super::{Info, Kind, Route, Shared};
use crate::outcome::{ActorId, AskErrorKind, DeadLetterReason, Failure};

pub enum Sighting<'a> {
    /// Of an actor or an aggregator.
    Spawn {
        id: ActorId,
        by: Option<ActorId>,
        kind: &'static Kind,
        name: Option<&'a Arc<str>>,
    },
    /// A turn begins.
    Delivery(Route, &'static Info),
    /// An ask has heard from its target. A reply is given by the name of its type.
    Answer {
        from: ActorId,
        to: Option<ActorId>,
        result: Result<&'static str, AskErrorKind>,
    },
    DeadLetter(Route, &'static Info, DeadLetterReason),
    Failure(&'a Failure),
    Restart(ActorId),
    End(ActorId),
}

impl Sighting<'_> {
    pub fn spawn(id: ActorId, by: Option<ActorId>, kind: &'static Kind) -> Self {
        Self::Spawn {
            id,
            by,
            kind,
            name: None,
        }
    }
}

/// It runs no user code, and does not call back into the engine.
pub trait Observer: Send + Sync {
    fn see(&self, sighting: Sighting<'_>);
}

impl Shared {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn observe<'a>(&self, sighting: impl FnOnce() -> Sighting<'a>) {
        if cfg!(feature = "testkit")
            && let Some(observer) = &self.settings.observer
        {
            observer.see(sighting());
        }
    }
}
