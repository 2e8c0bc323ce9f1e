//! An attached stream of any kind.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use mio::Interest;
use socket2::{SockRef, TcpKeepalive};

use crate::net::poller::{Handle, Pollable};
#[cfg(feature = "testkit")]
use crate::net::simulated;

/// Linux takes whole seconds in this range.
const KEEPALIVE_RANGE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(32_767));

pub enum Socket {
    Tcp(mio::net::TcpStream),
    #[cfg(unix)]
    Unix(mio::net::UnixStream),
    #[cfg(feature = "testkit")]
    Simulated(simulated::Socket),
}

impl Socket {
    #[cfg(target_os = "linux")]
    pub const INTEREST: Interest = Interest::READABLE
        .add(Interest::WRITABLE)
        .add(Interest::PRIORITY);
    #[cfg(not(target_os = "linux"))]
    pub const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);

    /// Whether a read that does not fill its buffer has emptied the socket, unless the poller has said otherwise.
    pub fn is_emptied_by_short_read(&self) -> bool {
        cfg!(target_os = "linux") && matches!(self, Self::Tcp(_))
    }

    #[inline]
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.read(buffer),
            #[cfg(unix)]
            Self::Unix(stream) => stream.read(buffer),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => socket.read(buffer),
        }
    }

    /// Unlike `write_vectored`, this never raises SIGPIPE.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(stream) => stream.write(bytes),
            #[cfg(unix)]
            Self::Unix(stream) => stream.write(bytes),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => socket.write(bytes),
        }
    }

    pub fn send_end(&self) -> io::Result<()> {
        match self {
            Self::Tcp(stream) => stream.shutdown(Shutdown::Write),
            #[cfg(unix)]
            Self::Unix(stream) => stream.shutdown(Shutdown::Write),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => {
                socket.send_end();
                Ok(())
            }
        }
    }

    pub fn take_error(&self) -> Option<io::Error> {
        match self {
            Self::Tcp(stream) => stream.take_error().unwrap_or_else(Some),
            #[cfg(unix)]
            Self::Unix(stream) => stream.take_error().unwrap_or_else(Some),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => socket
                .is_reset()
                .then(|| io::ErrorKind::ConnectionReset.into()),
        }
    }

    /// Only real TCP has it.
    pub fn set_keepalive(&self, period: Duration) -> io::Result<()> {
        #[allow(irrefutable_let_patterns, reason = "some builds have no other kind")]
        let Self::Tcp(stream) = self else {
            return Ok(());
        };
        let period = period.clamp(KEEPALIVE_RANGE.0, KEEPALIVE_RANGE.1);
        let keepalive = TcpKeepalive::new().with_time(period);
        #[cfg(any(target_os = "linux", target_os = "macos", windows))]
        let keepalive = keepalive.with_interval(period);
        SockRef::from(stream).set_tcp_keepalive(&keepalive)
    }
}

impl Pollable for Socket {
    fn handle(&mut self) -> Handle<'_> {
        match self {
            Self::Tcp(stream) => Handle::System(stream),
            #[cfg(unix)]
            Self::Unix(stream) => Handle::System(stream),
            #[cfg(feature = "testkit")]
            Self::Simulated(socket) => Handle::Simulated(socket),
        }
    }
}
