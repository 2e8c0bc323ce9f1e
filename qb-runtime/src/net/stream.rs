//! A connection before it is attached.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
#[cfg(unix)]
use std::os::unix::net::UnixStream;

#[cfg(feature = "testkit")]
use super::simulated;
use super::transport::{Socket, Tls};

/// A connection that no actor has attached yet. It is `Send`, and dropping it closes it.
#[derive(Debug)]
pub struct Stream {
    kind: Kind,
    pub(super) tls: Option<Box<Tls>>,
}

#[derive(Debug)]
enum Kind {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
    /// Boxed, to keep a real stream small.
    #[cfg(feature = "testkit")]
    Simulated(Box<Simulated>),
}

#[cfg(feature = "testkit")]
type Simulated = std::panic::AssertUnwindSafe<simulated::Socket>;

impl Stream {
    /// Takes over a connection that was made elsewhere, and sets `TCP_NODELAY`.
    ///
    /// # Errors
    /// If the system refuses to change the socket's options.
    pub fn from_std(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self::new(Kind::Tcp(stream)))
    }

    /// Takes over a Unix stream that was made elsewhere, such as one of a pair.
    ///
    /// # Errors
    /// If the system refuses to make it non-blocking.
    #[cfg(unix)]
    pub fn from_unix(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self::new(Kind::Unix(stream)))
    }

    /// The socket, for its addresses and options. It has to stay non-blocking.
    ///
    /// # Panics
    /// If this is a Unix or a simulated stream.
    #[track_caller]
    pub fn as_std(&self) -> &TcpStream {
        self.try_as_std()
            .expect("a Unix or simulated stream has no TCP socket: use `try_as_std`")
    }

    /// Like [`as_std`](Self::as_std), with `None` for a Unix or a simulated stream.
    pub fn try_as_std(&self) -> Option<&TcpStream> {
        match &self.kind {
            Kind::Tcp(stream) => Some(stream),
            #[cfg(any(unix, feature = "testkit"))]
            _ => None,
        }
    }

    /// The socket of a real Unix stream, as for its peer's credentials. It has to stay non-blocking.
    #[cfg(unix)]
    pub fn try_as_unix(&self) -> Option<&UnixStream> {
        match &self.kind {
            Kind::Unix(stream) => Some(stream),
            _ => None,
        }
    }

    /// The address of the other end.
    ///
    /// # Errors
    /// If the peer has reset the connection, or this is a Unix stream.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        #[cfg(feature = "testkit")]
        if let Kind::Simulated(socket) = &self.kind {
            return socket.peer_addr().ok_or_else(no_ip_address);
        }
        self.try_as_std().ok_or_else(no_ip_address)?.peer_addr()
    }

    /// The address of this end.
    ///
    /// # Errors
    /// If the system does not tell, or this is a Unix stream.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        #[cfg(feature = "testkit")]
        if let Kind::Simulated(socket) = &self.kind {
            return socket.local_addr().ok_or_else(no_ip_address);
        }
        self.try_as_std().ok_or_else(no_ip_address)?.local_addr()
    }

    fn new(kind: Kind) -> Self {
        Self { kind, tls: None }
    }

    pub(super) fn from_mio(stream: mio::net::TcpStream) -> Self {
        // It fails only on a connection that has been reset, which its first read reports.
        _ = stream.set_nodelay(true);
        Self::new(Kind::Tcp(stream.into()))
    }

    #[cfg(feature = "testkit")]
    pub(super) fn simulated(socket: simulated::Socket) -> Self {
        Self::new(Kind::Simulated(Box::new(std::panic::AssertUnwindSafe(
            socket,
        ))))
    }

    pub(super) fn into_parts(self) -> (Socket, Option<Box<Tls>>) {
        let socket = match self.kind {
            Kind::Tcp(stream) => Socket::Tcp(mio::net::TcpStream::from_std(stream)),
            #[cfg(unix)]
            Kind::Unix(stream) => Socket::Unix(mio::net::UnixStream::from_std(stream)),
            #[cfg(feature = "testkit")]
            Kind::Simulated(socket) => Socket::Simulated(socket.0),
        };
        (socket, self.tls)
    }
}

fn no_ip_address() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "a Unix stream has no IP address")
}
