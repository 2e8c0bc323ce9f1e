//! Memory and queues. All of the crate's `unsafe` is here, behind types that safe code cannot misuse.
#![allow(unsafe_code)]

mod arena;
mod core_bound;
mod current;
mod lane;
mod occupant;
mod parcel;
mod prefetch;
mod queue;
mod record;
mod segment;
pub mod sync;
mod table;
#[cfg(test)]
pub mod tests;

pub use arena::{Pooled, PooledFuture};
pub use core_bound::CoreBound;
pub(crate) use current::scoped_thread_local;
pub use lane::{Consumer, Producer};
pub use occupant::{Occupant, Resident};
pub use parcel::{Parcel, ParcelList};
pub use queue::Queue;
pub use record::{Packet, Payload, Protocol, Record, is_inline, size_in_queue};
pub use segment::SEGMENT_BYTES;
pub use table::{CHUNK_LEN, Table};
