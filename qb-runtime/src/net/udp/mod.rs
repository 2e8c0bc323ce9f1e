//! UDP: the handle, and the event.

mod endpoint;
mod socket;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use bytes::Bytes;

use self::endpoint::{Endpoint, count_dropped};
use self::socket::Socket;
use super::listener::remove_entry;
use super::listening::bind_first;
use crate::actor::{Ctx, Event, Handles, NoReply};
use crate::outcome::ActorId;
use crate::scheduler::{Core, Current, run_on_core_of};
use crate::stream::{Delivery, handler};

/// A UDP socket. It stays open until it is closed or its actor's value ends, whether or not this is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Udp {
    entry: ActorId,
    address: SocketAddr,
}

/// A datagram has arrived.
#[derive(Debug)]
#[non_exhaustive]
pub struct Datagram {
    /// All of it, which may be nothing.
    pub bytes: Bytes,
    /// Its sender's address.
    pub peer: SocketAddr,
    /// Where it came in.
    pub udp: Udp,
}

impl Event for Datagram {
    type Reply = NoReply;
}

impl Udp {
    /// The address it is bound to, with the port that the system chose if that was 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Sends one datagram: at once on the socket's own core, and soon from anywhere else. It never blocks.
    ///
    /// One that cannot be sent, because it is too long or the socket is closed, say, is logged with the reason and
    /// counted in [`Stats::dropped_datagrams`](crate::Stats::dropped_datagrams).
    pub fn send_to(&self, bytes: impl AsRef<[u8]>, peer: SocketAddr) {
        let (udp, bytes) = (*self, bytes.as_ref());
        Current::with(|core| match core {
            Some(core) if core.gate().is_closed() => {
                let bytes = bytes.to_vec();
                core.gate()
                    .hold_effect(move |_, outcome| _ = outcome.map(|()| udp.send_to(bytes, peer)));
            }
            Some(core) if core.owns(udp.entry) => udp.send_on(Some(core), bytes, peer),
            _ => {
                let bytes = bytes.to_vec();
                run_on_core_of(udp.entry, move |core| udp.send_on(core, &bytes, peer));
            }
        });
    }

    fn send_on(self, core: Option<&Core>, bytes: &[u8], peer: SocketAddr) {
        match core.and_then(|core| Endpoint::find(core, self.entry)) {
            Some(endpoint) => endpoint.send(bytes, peer),
            None => count_dropped(self.entry, self.address, 1, &"the socket is closed"),
        }
    }

    /// Closes the socket: at once on its own core, and soon from anywhere else.
    pub fn close(&self) {
        remove_entry(self.entry);
    }
}

impl<A> Ctx<A> {
    /// Opens a UDP socket, whose datagrams arrive as [`Datagram`].
    ///
    /// A host name is resolved here and blocks the core meanwhile. The first of its addresses that binds is used.
    ///
    /// # Errors
    /// If the address is malformed, taken or not this machine's.
    pub fn bind_udp(&mut self, address: impl ToSocketAddrs) -> io::Result<Udp>
    where
        A: Handles<Datagram>,
    {
        Core::running(|core| {
            let (socket, address) = bind_first(address, |address| Socket::bind(core, address))?;
            let deliver = |core: &Core, delivery: &Delivery, address, bytes, peer| {
                let udp = Udp {
                    entry: delivery.entry,
                    address,
                };
                delivery.deliver(
                    core,
                    handler::<A, Datagram>(),
                    Datagram { bytes, peer, udp },
                );
            };
            let entry = Endpoint::open(core, self.id(), socket, address, deliver)?;
            Ok(Udp { entry, address })
        })
    }
}
