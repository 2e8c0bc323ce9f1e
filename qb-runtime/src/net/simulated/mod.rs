//! The simulator's network. It stands in for the system: the code above a socket is the same as on an engine.
//!
//! Its choices come from a generator of its own, so a run without sockets does not depend on it.

mod address;
mod datagrams;
mod sockets;
mod state;
mod streams;
mod traffic;

pub use address::Address;
pub use sockets::{Network, Socket};
