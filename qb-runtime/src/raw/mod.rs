//! Memory and queues. All of the crate's `unsafe` is here, behind types that safe code cannot misuse.
#![allow(unsafe_code)]

mod any_cell;
mod arena;
mod atomic_ref;
mod core_bound;
mod current;
mod lane;
mod pooled_record;
mod prefetch;
mod queue;
mod record;
mod segment;
#[cfg(unix)]
mod signal_action;
#[cfg(all(feature = "net", target_os = "linux"))]
mod socket_drops;
pub mod sync;
mod table;
#[cfg(test)]
pub mod tests;
#[cfg(all(feature = "tokio", unix))]
mod watched_fd;

pub use any_cell::{AnyCell, Borrowed, HasVTable};
pub use arena::{BlockOf, Pooled, PooledFuture};
pub use atomic_ref::AtomicRef;
pub use core_bound::CoreBound;
pub(crate) use current::scoped_thread_local;
pub use lane::{Consumer, LaneMark, Producer};
pub use pooled_record::{PooledRecord, RecordList};
pub use prefetch::{prefetch, prefetch_value};
pub use queue::Queue;
pub use record::{BoxedRecord, NextRoute, Payload, Protocol, Record, is_inline, size_in_queue};
pub use segment::SEGMENT_BYTES;
#[cfg(unix)]
pub use signal_action::has_default_action;
#[cfg(all(feature = "net", target_os = "linux"))]
pub use socket_drops::socket_drops;
pub use table::{CHUNK_LEN, Table};
#[cfg(all(feature = "tokio", unix))]
pub use watched_fd::WatchedFd;
