//! Requests with typed answers, and ways to combine them.
//!
//! An [`Ask`] describes a request. Nothing is sent until it is run, and it then ends exactly once: with its answer, or
//! with an [`AskError`](crate::AskError) the moment an answer becomes impossible.

mod aggregator;
mod algebra;
mod awaiting;
mod backoff;
mod blocking;
mod boxed;
mod call;
mod chain;
mod context;
mod finish;
mod future;
mod gather;
mod helper_threads;
mod immediate;
mod job;
mod many;
mod milestone;
mod outside;
mod plan;
#[cfg(feature = "net")]
mod reality;
mod retry;
mod tallies;
mod time;

pub use algebra::Ask;
pub use awaiting::AskFuture;
pub use backoff::Backoff;
pub use blocking::blocking;
pub use boxed::BoxAsk;
pub use chain::{AndAsk, Map, Settled};
pub use future::future;
pub use immediate::{Immediate, fail, ready};
pub use many::Many;
pub use retry::retry;
pub use tallies::{all, any, fold, quorum};
pub use time::{Timeout, sleep};

#[cfg(feature = "nats")]
pub(crate) use call::call;
pub(crate) use finish::OnReply;
#[doc(hidden)]
pub use gather::{Aggregate, Gather, Parts};
pub(crate) use helper_threads::{note_cpus_before_pinning, spawn_unpinned};
pub(crate) use job::run_on_core;
pub(crate) use milestone::stopped;
#[cfg(feature = "testkit")]
pub(crate) use outside::Outside;
#[doc(hidden)]
pub use plan::Plan;
#[cfg(feature = "net")]
pub(crate) use reality::OutsideSimulator;
