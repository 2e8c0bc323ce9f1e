//! Requests with typed answers, and ways to combine them.
//!
//! An [`Ask`] describes a request. Nothing is sent until it is run, and it then ends exactly once: with its answer, or
//! with an [`AskError`](crate::AskError) the moment an answer becomes impossible.

mod aggregator;
mod algebra;
mod and_ask;
mod awaiting;
mod backoff;
mod blocking;
mod boxed;
mod breaker;
mod call;
mod callback;
mod chain;
mod context;
mod deadline;
mod delegated;
mod external;
mod finish;
mod frames;
mod future;
mod gather;
mod host;
mod immediate;
mod job;
mod leaf;
mod lifecycle;
mod many;
#[cfg(feature = "store")]
mod near;
#[cfg(feature = "tokio")]
mod on_core;
#[cfg(feature = "store")]
mod once;
mod plan;
mod reducers;
mod retry;
mod routes;
mod scope;
#[cfg(feature = "net")]
mod simulation;
mod sleep;
#[cfg(feature = "store")]
pub(crate) mod steps;
mod timeout;

pub use algebra::Ask;
pub use awaiting::AskFuture;
pub use backoff::Backoff;
pub use blocking::blocking;
pub use boxed::BoxAsk;
pub use breaker::Through;
pub use chain::{AndAsk, Map, Settled};
pub use deadline::{Deadline, WithoutDeadline};
pub use future::{future, try_future};
pub use immediate::{Immediate, fail, ready};
pub use many::Many;
#[cfg(feature = "store")]
pub use once::Once;
pub use reducers::{all, all_limited, any, fold, quorum};
pub use retry::retry;
pub use sleep::sleep;
pub use timeout::Timeout;

pub(crate) use call::GroupCall;
pub(crate) use call::call;
#[doc(hidden)]
pub use callback::{ReplyCallback, ReturnsNothing};
pub(crate) use delegated::{Answer, Delegated};
pub(crate) use finish::OnReply;
#[doc(hidden)]
pub use gather::{Aggregate, Gather, Parts};
pub(crate) use job::run_on_core;
pub(crate) use lifecycle::stopped;
#[doc(hidden)]
pub use plan::{Plan, Sealed};
#[cfg(feature = "net")]
pub(crate) use simulation::CurrentSimulation;
#[cfg(feature = "testkit")]
pub(crate) use {external::External, plan::Run};

/// What the crate exports at its root.
pub(crate) mod root {
    pub use super::breaker::Breaker;
    pub use super::{Ask, Backoff, BoxAsk};
}
#[cfg(feature = "tokio")]
pub(crate) use on_core::on_core;

#[cfg(feature = "store")]
pub(crate) use {blocking::blocking_on, finish::Callback, near::near, once::once_if};
