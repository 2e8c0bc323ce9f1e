//! UDP. Each datagram has its own delay, so one may overtake another.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use bytes::Bytes;

use super::address::{loopback_like, overlap};
use super::state::{Bound, State, in_use};
use super::traffic::{Packet, SocketId};
use crate::net::readiness::Readiness;
use crate::sys::Time;

const MAX_BYTES_V4: usize = 65_507;
const MAX_BYTES_V6: usize = 65_527;

impl State {
    pub fn bind_udp(&mut self, wanted: SocketAddr) -> io::Result<(SocketId, SocketAddr)> {
        let is_taken = |address| (self.receivers.values()).any(|it| overlap(it.address, address));
        let address = self.ports.claim(wanted, is_taken).ok_or_else(in_use)?;
        let (id, waiting) = (self.new_id(), VecDeque::new());
        self.receivers.insert(id, Bound { address, waiting });
        Ok((id, address))
    }

    pub fn send_datagram(&mut self, id: SocketId, bytes: &[u8], to: SocketAddr) -> io::Result<()> {
        let mut from = self.receivers[&id].address;
        let most = if to.is_ipv4() {
            MAX_BYTES_V4
        } else {
            MAX_BYTES_V6
        };
        if bytes.len() > most {
            return Err(io::Error::new(ErrorKind::InvalidInput, "message too long"));
        }
        if from.ip().is_unspecified() {
            from.set_ip(loopback_like(to));
        }
        let bytes = Bytes::copy_from_slice(bytes);
        self.traffic
            .send(Packet::Datagram { from, to, bytes }, Time::default());
        Ok(())
    }

    pub fn receive_datagram(&mut self, from: SocketAddr, to: SocketAddr, bytes: Bytes) {
        let mut receivers = self.receivers.iter_mut();
        if let Some((&id, receiver)) = receivers.find(|(_, it)| overlap(it.address, to)) {
            receiver.waiting.push_back((bytes, from));
            self.announce(id, Readiness::READABLE);
        }
    }

    pub fn take_datagram(&mut self, id: SocketId) -> Option<(Bytes, SocketAddr)> {
        self.receivers.get_mut(&id)?.waiting.pop_front()
    }
}
