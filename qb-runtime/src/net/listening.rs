//! A listening socket of any kind.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};

use mio::net::TcpListener;
use socket2::{Domain, Socket, Type};

use super::Stream;
use super::poller::{Handle, Pollable};
#[cfg(feature = "testkit")]
use super::simulated::{self, Address, Network};
#[cfg(unix)]
use super::unix_listener::UnixListening;
use crate::scheduler::Core;

/// The system lowers it to its own limit.
const BACKLOG: i32 = 65_535;

pub enum ListeningSocket {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(UnixListening),
    #[cfg(feature = "testkit")]
    Simulated(simulated::Socket),
}

#[cfg_attr(not(feature = "testkit"), expect(unused_variables))]
impl ListeningSocket {
    pub fn bind(core: &Core, address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        #[cfg(feature = "testkit")]
        if let Some(simulation) = &core.shared().simulation {
            let (socket, bound) = Network::of(simulation).listen(Address::Ip(address))?;
            return Ok((Self::Simulated(socket), bound.ip().unwrap_or(address)));
        }
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // On Windows this option would let another process take the port over.
        socket.set_reuse_address(cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        let socket = TcpListener::from_std(socket.into());
        let address = socket.local_addr()?;
        Ok((Self::Tcp(socket), address))
    }

    #[cfg(unix)]
    pub fn bind_unix(core: &Core, path: &std::path::Path) -> io::Result<Self> {
        #[cfg(feature = "testkit")]
        if let Some(simulation) = &core.shared().simulation {
            let (socket, _) = Network::of(simulation).listen(Address::Unix(path.into()))?;
            return Ok(Self::Simulated(socket));
        }
        UnixListening::bind(path).map(Self::Unix)
    }

    /// The client has an address unless this is a Unix socket.
    pub fn accept(&self) -> io::Result<(Stream, Option<SocketAddr>)> {
        match self {
            Self::Tcp(socket) => {
                let (stream, peer) = socket.accept()?;
                Ok((Stream::from_mio(stream), Some(peer)))
            }
            #[cfg(unix)]
            Self::Unix(file) => Ok((Stream::from_unix(file.socket.accept()?.0.into())?, None)),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => {
                let client = socket.accept()?;
                let peer = client.peer_addr();
                Ok((Stream::simulated(client), peer))
            }
        }
    }
}

impl Pollable for ListeningSocket {
    fn handle(&mut self) -> Handle<'_> {
        match self {
            Self::Tcp(socket) => Handle::System(socket),
            #[cfg(unix)]
            Self::Unix(file) => Handle::System(&mut file.socket),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => Handle::Simulated(socket),
        }
    }
}

/// Binds the first of a name's addresses that can be bound.
pub fn bind_first<T>(
    address: impl ToSocketAddrs,
    bind: impl Fn(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let mut failure = io::Error::new(
        ErrorKind::InvalidInput,
        "the name has no address to listen on",
    );
    for address in address.to_socket_addrs()? {
        match bind(address) {
            Ok(socket) => return Ok(socket),
            Err(error) => failure = cannot_listen(address, &error),
        }
    }
    Err(failure)
}

pub fn cannot_listen(address: impl std::fmt::Display, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
}
