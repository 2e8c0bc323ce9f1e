//! A UDP socket, real or simulated.

use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use mio::net::UdpSocket;

use crate::net::poller::{Handle, Pollable};
#[cfg(feature = "testkit")]
use crate::net::simulated::{self, Network};
use crate::scheduler::Core;

pub enum Socket {
    System(UdpSocket),
    #[cfg(feature = "testkit")]
    Simulated(simulated::Socket),
}

impl Socket {
    #[cfg_attr(not(feature = "testkit"), expect(unused_variables))]
    pub fn bind(core: &Core, address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        #[cfg(feature = "testkit")]
        if let Some(simulation) = &core.shared().simulation {
            let (socket, address) = Network::of(simulation).bind_udp(address)?;
            return Ok((Self::Simulated(socket), address));
        }
        let socket = UdpSocket::bind(address)?;
        let address = socket.local_addr()?;
        Ok((Self::System(socket), address))
    }

    pub fn send_to(&self, bytes: &[u8], peer: SocketAddr) -> io::Result<()> {
        match self {
            Self::System(socket) => socket.send_to(bytes, peer).map(drop),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => socket.send_to(bytes, peer),
        }
    }

    /// `scratch` must hold the longest datagram.
    pub fn receive_from(&self, scratch: &mut [u8]) -> io::Result<(Bytes, SocketAddr)> {
        match self {
            Self::System(socket) => {
                let (count, peer) = socket.recv_from(scratch)?;
                Ok((Bytes::copy_from_slice(&scratch[..count]), peer))
            }
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => socket.receive_from(),
        }
    }

    /// How many datagrams the system has had no room for, if it tells. The count wraps.
    pub fn overflows(&self) -> Option<u32> {
        match self {
            #[cfg(target_os = "linux")]
            Self::System(socket) => crate::raw::socket_drops(std::os::fd::AsFd::as_fd(socket)),
            #[cfg(any(not(target_os = "linux"), feature = "testkit"))]
            _ => None,
        }
    }
}

impl Pollable for Socket {
    fn handle(&mut self) -> Handle<'_> {
        match self {
            Self::System(socket) => Handle::System(socket),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => Handle::Simulated(socket),
        }
    }
}
