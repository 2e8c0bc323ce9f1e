//! A test's view of the simulated network.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use super::sim::Sim;
use crate::net::simulated::{Address, Socket};

impl Sim {
    /// Connects the test itself to a listener in this simulator. The listener's actor hears of it once the simulator runs.
    ///
    /// # Errors
    /// `ConnectionRefused` if nothing listens there.
    pub fn connect(&self, address: SocketAddr) -> io::Result<Peer> {
        let socket = self.network.connect_now(Address::Ip(address));
        socket.map(Peer).ok_or_else(|| {
            let why = format!(
                "nothing listens on {address} in this simulator: run it until an actor has called `listen`"
            );
            io::Error::new(ErrorKind::ConnectionRefused, why)
        })
    }

    /// Holds all traffic to and from the listener or UDP socket at `address`, new connections included, until
    /// [`heal`](Self::heal). Nothing is lost, and neither end is told.
    pub fn partition(&self, address: SocketAddr) {
        self.network.partition(address);
    }

    /// Ends a [`partition`](Self::partition). What was held arrives in order.
    pub fn heal(&self, address: SocketAddr) {
        self.network.heal(address);
    }

    /// Resets every connection of the listener at `address`, at both ends. What was on its way is lost.
    pub fn reset_connections(&self, address: SocketAddr) {
        self.network.reset_all(address);
    }
}

/// The test's own end of a simulated connection, from [`Sim::connect`]. Bytes move only while the simulator runs.
///
/// Dropping it closes it as a program's exit would: with a reset if it has not read all that arrived.
#[derive(Debug)]
pub struct Peer(Socket);

impl Peer {
    /// Sends all of `bytes`, which arrive in pieces that the seed chooses. After a close or a reset it does nothing.
    pub fn write(&self, bytes: &[u8]) {
        self.0.write_all(bytes);
    }

    /// Takes what has arrived. The other end can write only 256 KiB more than has been taken.
    pub fn read(&self) -> Vec<u8> {
        self.0.read_all()
    }

    /// Finishes sending. The other end's answers can still be read.
    pub fn close(&self) {
        self.0.send_end();
    }

    /// Resets the connection. What is still on its way may be lost.
    pub fn reset(&self) {
        self.0.reset();
    }

    /// Whether nothing more will arrive: the other end has finished sending, or the connection was reset.
    pub fn is_closed(&self) -> bool {
        self.0.has_received_end() || self.0.is_reset()
    }

    /// The address that the listener's actor sees as the client's.
    pub fn local_addr(&self) -> SocketAddr {
        self.0
            .local_addr()
            .expect("a peer connects to an IP address")
    }
}
