use std::io;
use std::net::{SocketAddr, TcpStream};

/// A TCP connection that no actor has attached yet. It is `Send`, and dropping it closes it.
#[derive(Debug)]
pub struct Stream(TcpStream);

impl Stream {
    /// Takes over a connection that was made elsewhere, and sets `TCP_NODELAY`.
    ///
    /// # Errors
    /// If the system refuses to change the socket's options.
    pub fn from_std(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self(stream))
    }

    /// The socket, for its addresses and options. It has to stay non-blocking.
    pub fn as_std(&self) -> &TcpStream {
        &self.0
    }

    /// The address of the other end.
    ///
    /// # Errors
    /// If the peer has reset the connection.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.peer_addr()
    }

    /// The address of this end.
    ///
    /// # Errors
    /// If the system does not tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    pub(super) fn from_mio(stream: mio::net::TcpStream) -> Self {
        // It fails only on a connection that has been reset, which its first read reports.
        _ = stream.set_nodelay(true);
        Self(stream.into())
    }

    pub(super) fn into_mio(self) -> mio::net::TcpStream {
        mio::net::TcpStream::from_std(self.0)
    }
}
