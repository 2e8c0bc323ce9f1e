//! An actor runtime on pinned threads, with typed asks, aggregators, supervision and a simulator.
//!
//! ```
//! use qb_runtime::prelude::*;
//!
//! #[event]
//! struct Add(u64);
//!
//! #[event(reply = u64)]
//! struct Get;
//!
//! #[actor]
//! struct Counter(u64);
//!
//! #[actor]
//! impl Counter {
//!     #[on]
//!     fn add(&mut self, Add(n): Add) {
//!         self.0 += n;
//!     }
//!
//!     #[on]
//!     fn get(&self, _: Get) -> u64 {
//!         self.0
//!     }
//! }
//!
//! fn main() -> Result<(), qb_runtime::BoxError> {
//!     let engine = Engine::builder().start()?;
//!     let counter = engine.spawn(Counter(0));
//!     counter.send(Add(2));
//!     assert_eq!(counter.ask(Get).wait()?, 2);
//!     Ok(engine.shutdown().into_result()?)
//! }
//! ```
#![deny(unsafe_code)]
#![warn(missing_docs)]

extern crate self as qb_runtime;

#[macro_use]
mod doc_examples;

mod actor;
pub mod ask;
#[cfg(all(feature = "nats", feature = "postgres"))]
mod cluster;
#[cfg(feature = "store")]
mod database;
#[cfg(feature = "store")]
mod durable;
mod engine;
mod entity;
mod group;
mod inspect;
#[cfg(feature = "nats")]
pub mod nats;
#[cfg(feature = "net")]
pub mod net;
mod outcome;
mod raw;
mod scheduler;
#[cfg(feature = "tokio")]
pub mod serve;
#[cfg(feature = "store")]
pub mod store;
mod stream;
mod supervision;
mod sys;
#[cfg(feature = "testkit")]
pub mod testkit;

#[cfg(feature = "store")]
pub mod workflow;

#[doc(hidden)]
#[path = "codegen/mod.rs"]
pub mod __private;

pub use actor::{
    Actor, ActorName, Addr, CoreStats, Ctx, EngineHandle, Event, EventEntry, Handles, Hold,
    NoReply, Recipient, Reply, Request, SendError, SendErrorKind, Slot, Stats, Target, TimerId,
    Unhandled,
};
pub use ask::root::*;
#[cfg(all(feature = "nats", feature = "postgres"))]
pub use cluster::{Cluster, ClusterBuilder, ClusterError, Member};
#[cfg(all(feature = "postgres", feature = "sqlite"))]
pub use database::Copied;
#[cfg(feature = "store")]
pub use database::{
    EntityInfo, RunStatus, SetAside, SetAsideFilter, Store, StoreError, StoreStats,
};
#[cfg(feature = "store")]
pub use durable::{Durable, HandlesStored, Wire};
pub use engine::{Builder, Engine, Idle, Pinning, Stall, StartError};
pub use entity::{Entities, EntitiesBuilder, EntitiesError, Entity, Key, ReservedEntities};
pub use group::{Name, NameTaken, Pool, Topic};
pub use inspect::{
    ActorInfo, ClusterInfo, CoreInfo, EntitiesInfo, EventInfo, HostInfo, Incident, RunInfo,
    Snapshot, StepInfo, StoreInfo, TypeInfo,
};
pub use outcome::{
    ActorId, AskError, AskErrorKind, BoxError, ChildFailed, DeadLetter, DeadLetterReason, Exit,
    Failure, RunReport, Terminated, Unfinished,
};
pub use qb_macros::{actor, event};
pub use scheduler::OnPanic;
#[allow(unused_imports)]
pub use stream::*;
pub use supervision::{GiveUp, Restart, RestartScope};
pub use sys::unpin;

/// What nearly every program needs, and no name that programs commonly own.
pub mod prelude {
    pub use qb_macros::{actor, event};

    pub use crate::{Actor, Addr, Ask, Ctx, Engine, Recipient, Reply, Restart, ask};
}
