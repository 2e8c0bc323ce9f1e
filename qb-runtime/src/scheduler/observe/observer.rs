//! What the simulator is told of a run. Without the feature `testkit`, none of it is compiled in.
#![cfg_attr(not(feature = "testkit"), allow(dead_code))]

use std::sync::Arc;

use crate::outcome::{ActorId, AskErrorKind, DeadLetterReason, Failure};
use crate::scheduler::message::header::{Info, Route};
use crate::scheduler::slots::vtable::VTable;

pub enum TraceEvent<'a> {
    /// Of an actor or an aggregator.
    Spawn {
        id: ActorId,
        by: Option<ActorId>,
        vtable: &'static VTable,
        name: Option<Arc<str>>,
    },
    /// A turn begins.
    Delivery(Route, &'static Info),
    /// An ask has heard from its target. A reply is given by the name of its type.
    Answer {
        from: ActorId,
        /// That of an entity, whose `from` is only its directory.
        name: Option<Arc<str>>,
        to: Option<ActorId>,
        result: Result<&'static str, AskErrorKind>,
    },
    DeadLetter(Route, &'static Info, DeadLetterReason),
    Failure(&'a Failure),
    Restart(ActorId),
    End(ActorId),
    /// What a workflow of this actor does.
    Note(ActorId, String),
}

impl TraceEvent<'_> {
    pub fn spawn(id: ActorId, by: Option<ActorId>, vtable: &'static VTable) -> Self {
        Self::Spawn {
            id,
            by,
            vtable,
            name: None,
        }
    }
}

/// It runs no user code, and does not call back into the engine.
pub trait Observer: Send + Sync {
    fn record(&self, event: TraceEvent<'_>);
}
