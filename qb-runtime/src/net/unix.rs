//! Listening and connecting by a path.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Stream;
use super::acceptor::{Announcer, start_accepting};
use super::connect::refuse;
use super::listener::remove_entry;
use super::listening::{ListeningSocket, cannot_listen};
#[cfg(feature = "testkit")]
use super::simulated::{Address, Network};
use crate::actor::{Ctx, Event, Handles, NoReply};
use crate::ask::{self, Ask, CurrentSimulation};
use crate::outcome::ActorId;
use crate::scheduler::Core;
use crate::stream::{Delivery, Handler, handler};
use crate::sys::Executor;

/// A listening Unix socket. It stays open until it is closed or its actor's value ends, whether or not this is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnixListener(ActorId);

impl UnixListener {
    /// Stops listening and removes the socket's file: at once on its own core, and soon from anywhere else. Accepted
    /// connections go on.
    pub fn close(&self) {
        remove_entry(self.0);
    }
}

/// A client has connected to a Unix socket. Dropping the stream turns it away.
#[derive(Debug)]
#[non_exhaustive]
pub struct UnixAccepted {
    /// Attach it here, or send it to an actor on any core.
    pub stream: Stream,
    /// Where it came in.
    pub listener: UnixListener,
}

impl Event for UnixAccepted {
    type Reply = NoReply;
}

impl<A> Ctx<A> {
    /// Listens on a Unix socket, whose clients arrive as [`UnixAccepted`].
    ///
    /// The file is removed when the listener closes. A socket that a dead process left there is replaced.
    ///
    /// # Errors
    /// If the path is too long or cannot be written, another listener has it, or it is a file of another kind.
    pub fn listen_unix(&mut self, path: impl AsRef<Path>) -> io::Result<UnixListener>
    where
        A: Handles<UnixAccepted>,
    {
        let path = path.as_ref();
        Core::running(|core| {
            let socket = ListeningSocket::bind_unix(core, path)
                .map_err(|error| cannot_listen(path.display(), &error))?;
            let announcer = UnixAnnouncer(path.into(), handler::<A, UnixAccepted>());
            start_accepting(core, self.id(), socket, announcer).map(UnixListener)
        })
    }
}

struct UnixAnnouncer(PathBuf, Handler<UnixAccepted>);

impl Announcer for UnixAnnouncer {
    fn accepted(
        &self,
        core: &Core,
        delivery: &Delivery,
        stream: Stream,
        _: Option<std::net::SocketAddr>,
    ) {
        let listener = UnixListener(delivery.entry);
        delivery.deliver(core, self.1, UnixAccepted { stream, listener });
    }

    fn failed(&self, _: &Core, _: &Delivery, error: io::Error) {
        tracing::warn!(target: "qb", path = %self.0.display(), %error, "cannot accept for now");
    }
}

/// An ask for a connection to the Unix socket at `path`.
///
/// If nothing listens there, or the listener's queue is full, the ask fails as `Refused`, with an [`io::Error`] as its source.
pub fn connect_unix<P: AsRef<Path>>(path: P) -> impl Ask<Reply = Stream> + use<P> {
    let path = path.as_ref().to_owned();
    CurrentSimulation.and_ask(|simulation| {
        ask::future(dial(simulation, path.clone())).and_ask(move |outcome| match outcome {
            Ok(stream) => ask::ready(stream).boxed(),
            Err(error) => refuse(&format!("cannot connect to {}", path.display()), &error),
        })
    })
}

#[cfg_attr(not(feature = "testkit"), expect(unused_variables))]
async fn dial(simulation: Option<Arc<Executor>>, path: PathBuf) -> io::Result<Stream> {
    #[cfg(feature = "testkit")]
    if let Some(network) = simulation.as_deref().map(Network::of) {
        return network
            .dial(Address::Unix(path))
            .await
            .map(Stream::simulated);
    }
    // Unlike TCP's, this call has the answer at once.
    Stream::from_unix(mio::net::UnixStream::connect(path)?.into())
}
