//! Where a core learns which of its sockets are ready: from the system, or from the simulator.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use mio::{Events, Interest, Poll, Token};

use super::readiness::Readiness;
#[cfg(feature = "testkit")]
use super::simulated::{self, Network};
use crate::scheduler::Core;

const WAKE_UP: Token = Token(usize::MAX);
const EVENTS_PER_POLL: usize = 1024;

/// What a poller needs of a socket.
pub enum Handle<'a> {
    System(&'a mut dyn mio::event::Source),
    #[cfg(feature = "testkit")]
    Simulated(&'a simulated::Socket),
}

pub trait Pollable {
    fn handle(&mut self) -> Handle<'_>;
}

pub enum Poller {
    System(Poll, Events),
    /// With the core's index.
    #[cfg(feature = "testkit")]
    Simulated(Network, usize),
}

struct PollWaker(mio::Waker);

impl Wake for PollWaker {
    fn wake(self: Arc<Self>) {
        if let Err(error) = self.0.wake() {
            tracing::error!(target: "qb", %error, "a core cannot be woken");
        }
    }
}

impl Poller {
    /// The waker ends a `poll`.
    #[cfg_attr(not(feature = "testkit"), expect(unused_variables))]
    pub fn new(core: &Core) -> io::Result<(Self, Waker)> {
        #[cfg(feature = "testkit")]
        if let Some(simulation) = &core.shared().simulation {
            let poller = Self::Simulated(Network::of(simulation), core.index());
            return Ok((poller, Waker::noop().clone()));
        }
        let poll = Poll::new()?;
        let waker = PollWaker(mio::Waker::new(poll.registry(), WAKE_UP)?);
        let events = Events::with_capacity(EVENTS_PER_POLL);
        Ok((Self::System(poll, events), Arc::new(waker).into()))
    }

    pub fn register(&self, socket: Handle<'_>, token: Token, interest: Interest) -> io::Result<()> {
        match (self, socket) {
            (Self::System(poll, _), Handle::System(socket)) => {
                poll.registry().register(socket, token, interest)
            }
            #[cfg(feature = "testkit")]
            (Self::Simulated(network, core), Handle::Simulated(socket))
                if network.watch(socket, *core, token) =>
            {
                Ok(())
            }
            #[cfg(feature = "testkit")]
            (_, socket) => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                match socket {
                    Handle::System(_) => {
                        "the simulator has no sockets but its own: get the stream from `listen` or `connect` in the simulator"
                    }
                    Handle::Simulated(_) => {
                        "a simulated stream can be attached only in the simulator that made it"
                    }
                },
            )),
        }
    }

    pub fn deregister(&self, socket: Handle<'_>) {
        match (self, socket) {
            // Closing does the same, unless a child process is between `fork` and `exec`.
            (Self::System(poll, _), Handle::System(socket)) => {
                _ = poll.registry().deregister(socket)
            }
            #[cfg(feature = "testkit")]
            _ => {}
        }
    }

    #[inline]
    pub fn poll(
        &mut self,
        timeout: Option<Duration>,
        mut on_ready: impl FnMut(Token, Readiness),
    ) -> io::Result<()> {
        match self {
            Self::System(poll, events) => {
                poll.poll(events, timeout)?;
                for event in &*events {
                    on_ready(event.token(), event.into());
                }
            }
            #[cfg(feature = "testkit")]
            Self::Simulated(network, core) => {
                for (token, readiness) in network.take_ready(*core) {
                    on_ready(token, readiness);
                }
            }
        }
        Ok(())
    }

    /// A simulated core never sleeps in its poller, so it has to be told that a poll would find something.
    #[inline]
    pub fn is_known_ready(&self) -> bool {
        match self {
            Self::System(..) => false,
            #[cfg(feature = "testkit")]
            Self::Simulated(network, core) => network.has_ready(*core),
        }
    }
}
