//! One listening socket, whose connections go to the cores in turn.
//!
//! Every core accepts, so a blocked one stops no other. `SO_REUSEPORT` would split a few connections unevenly.

use std::net::{self, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;
use std::{fmt, future, io};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::outcome::Cause;
use crate::scheduler::Shared;

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(20);

type Connection = (net::TcpStream, SocketAddr);

struct Rotation {
    engine: Arc<Shared>,
    /// By core. The limit on descriptors bounds them.
    queues: Vec<UnboundedSender<Connection>>,
    turns: AtomicUsize,
    /// The error has been reported.
    is_failing: AtomicBool,
}

/// A core's part of the socket, on its way there.
pub struct Share {
    socket: net::TcpListener,
    handed_over: UnboundedReceiver<Connection>,
    rotation: Arc<Rotation>,
    pub core: usize,
}

impl Share {
    pub fn for_each_core(socket: &net::TcpListener, engine: &Arc<Shared>) -> io::Result<Vec<Self>> {
        socket.set_nonblocking(true)?;
        let (queues, receivers): (_, Vec<_>) =
            engine.ports.iter().map(|_| unbounded_channel()).unzip();
        let rotation = Arc::new(Rotation {
            engine: engine.clone(),
            queues,
            turns: 0.into(),
            is_failing: false.into(),
        });
        let share = |(core, handed_over)| {
            Ok(Self {
                socket: socket.try_clone()?,
                handed_over,
                rotation: rotation.clone(),
                core,
            })
        };
        receivers.into_iter().enumerate().map(share).collect()
    }

    /// On its core.
    pub fn listen(self) -> io::Result<Listener> {
        let Self {
            socket,
            handed_over,
            rotation,
            core,
        } = self;
        Ok(Listener {
            socket: TcpListener::from_std(socket)?,
            handed_over,
            rotation,
            core,
        })
    }
}

/// One core's share of the connections, from [`serve`](crate::EngineHandle::serve). With the feature `axum`,
/// `axum::serve` takes it.
pub struct Listener {
    socket: TcpListener,
    handed_over: UnboundedReceiver<Connection>,
    rotation: Arc<Rotation>,
    core: usize,
}

impl Listener {
    /// The next connection for this core, and its peer. Dropping the future loses none.
    ///
    /// If the system refuses, as when the process is out of descriptors, that is reported to
    /// [`on_failure`](crate::Builder::on_failure) and tried again. Clients wait in the socket's backlog meanwhile.
    pub async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let next = future::poll_fn(|context| match self.handed_over.poll_recv(context) {
                Poll::Ready(Some(connection)) => Poll::Ready(register(connection).map(Some)),
                _ => self
                    .socket
                    .poll_accept(context)
                    .map(|accepted| self.share(accepted?)),
            });
            match next.await {
                Ok(Some(connection)) => return connection,
                Ok(None) => {}
                // The client has left already.
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset
                    ) => {}
                Err(error) => {
                    self.report(&error);
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    /// The address that it listens on.
    ///
    /// # Errors
    /// If the system does not say.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Gives the connection back if it is this core's turn. Cores whose server has ended are passed over.
    fn share(
        &self,
        (stream, peer): (TcpStream, SocketAddr),
    ) -> io::Result<Option<(TcpStream, SocketAddr)>> {
        let Rotation {
            engine,
            queues,
            turns,
            is_failing,
        } = &*self.rotation;
        is_failing.store(false, Relaxed);
        let mut in_turn = queues
            .iter()
            .map(|_| turns.fetch_add(1, Relaxed) % queues.len());
        // Once the servers are stopping, another core may never take it.
        match in_turn.find(|&core| !queues[core].is_closed()) {
            Some(core) if core != self.core && !engine.stop_request.is_set() => queues[core]
                .send((stream.into_std()?, peer))
                .err()
                .map(|returned| register(returned.0))
                .transpose(),
            _ => Ok(Some((stream, peer))),
        }
    }

    fn report(&self, error: &io::Error) {
        let Rotation {
            engine, is_failing, ..
        } = &*self.rotation;
        if !is_failing.swap(true, Relaxed) {
            let why = format!(
                "a server cannot accept connections, and keeps trying: {error}; if the process is out of descriptors, raise `ulimit -n`"
            );
            let own_id = engine.ports[self.core].own_id();
            engine.announce_failure(&Shared::unowned_failure(
                own_id,
                self.core,
                None,
                Cause::error(why.into()),
            ));
        }
    }
}

fn register((stream, peer): Connection) -> io::Result<(TcpStream, SocketAddr)> {
    Ok((TcpStream::from_std(stream)?, peer))
}

/// A server that fails must not take the connections that were handed to it along.
impl Drop for Listener {
    fn drop(&mut self) {
        self.handed_over.close();
        while let Ok(connection) = self.handed_over.try_recv() {
            if let Some(queue) = self.rotation.queues.iter().find(|queue| !queue.is_closed()) {
                _ = queue.send(connection);
            }
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener")
            .field("socket", &self.socket)
            .field("core", &self.core)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "axum")]
impl axum::serve::Listener for Listener {
    type Io = TcpStream;
    type Addr = SocketAddr;

    fn accept(&mut self) -> impl Future<Output = (TcpStream, SocketAddr)> + Send {
        Self::accept(self)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Self::local_addr(self)
    }
}
