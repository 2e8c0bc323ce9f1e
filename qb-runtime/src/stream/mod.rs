//! Streams as an actor's input, and the way of taking turns that sockets share with them.

mod ctx;
mod delivery;
mod entry;
mod events;

#[cfg(feature = "net")]
pub(crate) use delivery::{Delivery, Handler, handler};
pub use events::{StreamEnded, StreamId};
