//! Where durable entities keep their state and their stored events.
//!
//! A `Backend` is one kind of database. Each engine that uses a store has a `Session` with it: a queue of operations,
//! and one `Writer` off the cores that does them in bounded rounds.

#[cfg(any(feature = "postgres", feature = "sqlite"))]
#[macro_use]
mod sql;

mod askers;
mod backend;
mod clock;
mod commit_queue;
mod driver;
mod error;
mod expiry;
#[cfg(feature = "testkit")]
mod faults;
mod handle;
mod in_transit;
#[cfg(all(feature = "nats", feature = "postgres"))]
pub mod leases;
mod memory;
mod memory_records;
#[cfg(feature = "metrics")]
mod metrics;
mod operate;
mod outbox;
mod outside;
#[cfg(feature = "postgres")]
mod postgres;
mod read;
mod read_round;
mod reader;
pub mod records;
mod rows;
pub mod runs;
mod scanner;
mod scanners;
mod session;
#[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
mod simulated;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod transfer;
mod write;
mod writer;

pub use clock::Timestamp;
pub use driver::Attachment;
pub use error::StoreError;
pub use handle::{Store, StoreStats, WeakStore};
pub use operate::{EntityInfo, FORGET, SetAside, SetAsideFilter};
pub use read::{Found, Head, PAGE_BYTES, PAGE_LEN, Purpose, Query, ROUND_BYTES, Read};
pub use reader::off_core;
pub use rows::{EntityName, EventId, Revision, Schedule, State, Status, StoredEvent};
#[cfg(all(feature = "nats", feature = "postgres"))]
pub use rows::{SHARDS, shard_of};
pub use runs::RunStatus;
pub use session::{Client, Notice, Operation, OperationId, PageToken};
#[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
pub use simulated::{SimulatedDatabase, SimulatedLeases};
#[cfg(all(feature = "postgres", feature = "sqlite"))]
pub use transfer::Copied;
pub use write::{Changes, ReminderChange, StateChange, Update, Write};
#[cfg(feature = "testkit")]
pub use {driver::wake_writers, faults::StoreFaults};
