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
    /// With whether the last poll filled `Events`, and so may have left some behind.
    System(Poll, Events, bool),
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
        Ok((Self::System(poll, events, false), Arc::new(waker).into()))
    }

    pub fn register(&self, socket: Handle<'_>, token: Token, interest: Interest) -> io::Result<()> {
        match (self, socket) {
            (Self::System(poll, ..), Handle::System(socket)) => {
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
            (Self::System(poll, ..), Handle::System(socket)) => {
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
            Self::System(poll, events, is_full) => {
                poll.poll(events, timeout)?;
                *is_full = events.iter().count() == EVENTS_PER_POLL;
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

    #[cfg(unix)]
    pub fn descriptor(&self) -> Option<std::os::fd::OwnedFd> {
        match self {
            Self::System(poll, ..) => std::os::fd::AsFd::as_fd(poll.registry())
                .try_clone_to_owned()
                .ok(),
            #[cfg(feature = "testkit")]
            Self::Simulated(..) => None,
        }
    }

    /// A core that does not sleep in this poller has to be told that a poll may find something.
    #[inline]
    pub fn is_known_ready(&self) -> bool {
        match self {
            Self::System(.., is_full) => *is_full,
            #[cfg(feature = "testkit")]
            Self::Simulated(network, core) => network.has_ready(*core),
        }
    }
}
