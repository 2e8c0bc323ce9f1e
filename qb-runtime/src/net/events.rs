//! What sockets tell their owners.

use std::error::Error;
use std::net::SocketAddr;
use std::{fmt, io};

use super::{Listener, Stream};
use crate::actor::{Event, NoReply};
use crate::outcome::{ActorId, BoxError};

/// Names a connection in its events. No two connections have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnId(pub(super) ActorId);

/// A client has connected. Dropping the stream turns it away.
#[derive(Debug)]
#[non_exhaustive]
pub struct Accepted {
    /// Attach it here, or send it to an actor on any core.
    pub stream: Stream,
    /// The client's address.
    pub peer: SocketAddr,
    /// Where it came in.
    pub listener: Listener,
}

/// A listener cannot accept for now, usually because the process is out of descriptors. Handling it is optional.
///
/// The listener tries again by itself, and says this again only after it has accepted a client.
#[derive(Debug)]
#[non_exhaustive]
pub struct AcceptFailed {
    /// The listener.
    pub listener: Listener,
    /// What the system said.
    pub error: io::Error,
}

/// The TLS handshake has succeeded. It comes before the first frame, and handling it is optional.
#[derive(Debug)]
#[non_exhaustive]
pub struct Secured {
    /// The connection.
    #[cfg_attr(not(feature = "tls"), expect(dead_code))]
    pub conn: ConnId,
}

/// The codec has decoded an item.
#[derive(Debug)]
#[non_exhaustive]
pub struct Frame<T> {
    /// Where it came from.
    pub conn: ConnId,
    /// What the codec made.
    pub item: T,
}

/// The peer has finished sending, and every frame has been delivered.
///
/// An actor that handles this may go on writing, and has to [`close`](super::Conn::close) the connection itself.
/// For any other, the connection waits for the asks that its frames began, flushes, and ends as [`DisconnectReason::PeerClosed`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ReadClosed {
    /// The connection.
    pub conn: ConnId,
}

/// The system has taken all that was sent on an open connection. Handle it to write a long stream at the peer's pace.
#[derive(Debug)]
#[non_exhaustive]
pub struct Drained {
    /// The connection.
    pub conn: ConnId,
}

/// A connection has ended. It is the connection's last event, and comes once.
#[derive(Debug)]
#[non_exhaustive]
pub struct Disconnected {
    /// The connection.
    pub conn: ConnId,
    /// Why it ended.
    pub reason: DisconnectReason,
}

/// Why a connection ended.
#[derive(Debug)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// The peer finished sending, and the system has taken all that was sent to it.
    PeerClosed,
    /// [`Conn::close`](super::Conn::close) was called, and the system has taken all that was sent.
    Closed,
    /// A system call failed, as it does when the peer has reset the connection. With TLS, also a stream that was cut
    /// short (`UnexpectedEof`) and a handshake that took too long (`TimedOut`).
    Io(io::Error),
    /// The codec returned an error, a frame was longer than the read limit, or TLS failed. In the last case, the error's
    /// source is that of rustls.
    Protocol(BoxError),
    /// Unsent bytes passed the write limit, or the peer took none of them for the close timeout.
    SlowPeer,
    /// The idle timeout or the frame timeout passed.
    Idle,
}

impl fmt::Display for DisconnectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PeerClosed => f.write_str("the peer closed the connection"),
            Self::Closed => f.write_str("this side closed the connection"),
            Self::Io(error) => write!(f, "the connection failed: {error}"),
            Self::Protocol(error) => write!(f, "protocol error: {error}"),
            Self::SlowPeer => f.write_str("the peer did not read what was sent to it"),
            Self::Idle => f.write_str("the peer sent no whole frame in time"),
        }
    }
}

impl Error for DisconnectReason {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Io(error) => Some(error),
            Self::Protocol(error) => Some(&**error),
            _ => None,
        }
    }
}

impl<T: Send + 'static> Event for Frame<T> {
    type Reply = NoReply;
}

macro_rules! plain_events {
    ($($event:ty),*) => {
        $(impl Event for $event {
            type Reply = NoReply;
        })*
    };
}

plain_events!(
    Accepted,
    AcceptFailed,
    Secured,
    ReadClosed,
    Drained,
    Disconnected
);
