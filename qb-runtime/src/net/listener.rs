//! The handle of a listening socket.

use std::net::SocketAddr;

use crate::outcome::ActorId;
use crate::scheduler::{Current, run_on_live_core_of};

/// A listening socket. It stays open until it is closed or its actor's value ends, whether or not this is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Listener {
    pub(super) entry: ActorId,
    pub(super) address: SocketAddr,
}

impl Listener {
    /// The address it is bound to, with the port that the system chose if that was 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Stops listening: at once on its own core, and soon from anywhere else. Accepted connections go on.
    pub fn close(&self) {
        remove_entry(self.entry);
    }
}

/// Ends a socket's entry: at once on its own core, and soon from anywhere else.
pub fn remove_entry(entry: ActorId) {
    Current::with(|core| match core {
        Some(core) if core.gate().is_closed() => core
            .gate()
            .hold_effect(move |_, outcome| _ = outcome.map(|()| remove_entry(entry))),
        Some(core) if core.owns(entry) => core.remove(entry),
        _ => run_on_live_core_of(entry, move |core| core.remove(entry)),
    });
}
