//! TCP, TLS, Unix sockets and UDP on the cores. An actor owns its sockets, and whatever happens to them arrives as an event.
//!
//! [`Ctx::listen`](crate::Ctx::listen) and [`connect`] give [`Stream`]s. [`Ctx::attach`](crate::Ctx::attach) joins a
//! stream to a [`codec`], and gives a [`Conn`] to write to.
//!
//! ```
//! use qb_runtime::net::codec::LinesCodec;
//! use qb_runtime::net::{Conn, Disconnected, Frame, Stream};
//! use qb_runtime::prelude::*;
//!
//! #[event]
//! struct Serve(Stream);
//!
//! #[actor]
//! struct Shouter(Option<Conn<LinesCodec>>);
//!
//! #[actor]
//! impl Shouter {
//!     #[on]
//!     fn serve(&mut self, Serve(stream): Serve, ctx: &mut Ctx<Self>) {
//!         self.0 = Some(ctx.attach(stream, LinesCodec::new()));
//!     }
//!
//!     #[on]
//!     fn line(&self, line: Frame<String>) {
//!         if let Some(conn) = self.0 {
//!             conn.send(line.item.to_uppercase());
//!         }
//!     }
//!
//!     #[on]
//!     fn gone(&self, _: Disconnected, ctx: &mut Ctx<Self>) {
//!         ctx.stop();
//!     }
//! }
//! ```

mod acceptor;
mod attached;
mod conn;
mod connect;
mod connection;
mod dialer;
mod events;
mod listener;
mod listening;
mod options;
mod poller;
mod reactor;
mod readiness;
mod resolver;
#[cfg(feature = "testkit")]
pub(crate) mod simulated;
mod stream;
mod timeouts;
#[cfg(feature = "tls")]
mod tls;
mod transport;
mod udp;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_listener;

pub use bytes;
#[cfg(feature = "tls")]
pub use rustls;
pub use tokio_util::codec;

pub use conn::Conn;
pub use connect::connect;
#[cfg(feature = "tls")]
pub use events::Secured;
pub use events::{
    AcceptFailed, Accepted, ConnId, DisconnectReason, Disconnected, Drained, Frame, ReadClosed,
};
pub use listener::Listener;
pub use options::ConnOptions;
pub use stream::Stream;
pub use udp::{Datagram, Udp};
#[cfg(unix)]
pub use unix::{UnixAccepted, UnixListener, connect_unix};
