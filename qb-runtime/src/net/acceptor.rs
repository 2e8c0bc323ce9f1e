//! Accepting connections.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;

use mio::event::Event;
use mio::net::TcpListener;
use mio::{Interest, Token};
use socket2::{Domain, Socket, Type};

use super::reactor::{Reactor, Source};
use super::{AcceptFailed, Accepted, Listener, Stream};
use crate::actor::{Ctx, Handles};
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, Current, Role, Stage, VTable};
use crate::stream::{Delivery, Handler, handler};

/// The system lowers it to its own limit.
const BACKLOG: i32 = 65_535;
/// Nothing announces that a descriptor is free again.
const RETRY_AFTER: Duration = Duration::from_millis(50);

impl<A> Ctx<A> {
    /// Listens for TCP connections, each of which arrives as [`Accepted`].
    ///
    /// A host name is resolved here and blocks the core meanwhile. The first of its addresses that binds is used.
    ///
    /// # Errors
    /// If the address is malformed, taken or not this machine's, and in the simulator.
    pub fn listen(&mut self, address: impl ToSocketAddrs) -> io::Result<Listener>
    where
        A: Handles<Accepted>,
    {
        Core::running(|core| {
            let reactor = Reactor::start(core)?;
            let socket = bind_first(address)?;
            let address = socket.local_addr()?;
            let acceptor =
                reactor.register(socket, Interest::READABLE, |socket, token| Acceptor {
                    socket: RefCell::new(Some(socket)),
                    token,
                    address,
                    delivery: Delivery::new(core, self.id(), core.slots.insert::<Listening>().0),
                    on_accepted: handler::<A, Accepted>(),
                    may_have_clients: Cell::new(false),
                    is_failing: Cell::new(false),
                    is_pausing: Cell::new(false),
                })?;
            let listener = acceptor.listener();
            let slot = core
                .slots
                .get(listener.entry)
                .expect("it has just been opened");
            slot.value.put(Pooled::new(Listening(acceptor)));
            Ok(listener)
        })
    }
}

fn bind_first(address: impl ToSocketAddrs) -> io::Result<TcpListener> {
    let mut failure = io::Error::new(
        ErrorKind::InvalidInput,
        "the name has no address to listen on",
    );
    for address in address.to_socket_addrs()? {
        match bind(address) {
            Ok(socket) => return Ok(socket),
            Err(error) => {
                failure =
                    io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"));
            }
        }
    }
    Err(failure)
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this option would let another process take the port over.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(TcpListener::from_std(socket.into()))
}

/// The entry that ties an acceptor to its owner.
struct Listening(Rc<Acceptor>);

impl HasVTable<VTable> for Listening {
    const VTABLE: &'static VTable = &VTable {
        fire: |core, _, slot| {
            if let Some(acceptor) = slot.value.borrow_mut::<Self>().map(|entry| entry.0.clone()) {
                acceptor.take_turn(core);
            }
        },
        ..VTable::of::<Self>(Role::Other)
    };
}

impl Drop for Listening {
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some((core, socket)) = core.zip(self.0.socket.take()) {
                Reactor::of(core).remove(self.0.token, socket);
            }
        });
    }
}

struct Acceptor {
    socket: RefCell<Option<TcpListener>>,
    token: Token,
    address: SocketAddr,
    delivery: Delivery,
    on_accepted: Handler<Accepted>,
    may_have_clients: Cell<bool>,
    is_failing: Cell<bool>,
    is_pausing: Cell<bool>,
}

impl Acceptor {
    fn listener(&self) -> Listener {
        Listener {
            entry: self.delivery.entry,
            address: self.address,
        }
    }

    fn may_accept(&self, core: &Core) -> bool {
        self.may_have_clients.get()
            && !self.is_pausing.get()
            && self.socket.borrow().is_some()
            && core.shared.stage() == Stage::Running
    }

    fn take_turn(self: Rc<Self>, core: &Core) {
        if !self.delivery.begin_turn(core) || !self.may_accept(core) {
            return;
        }
        let Some(outcome) = self.socket.borrow().as_ref().map(TcpListener::accept) else {
            return;
        };
        Reactor::of(core).schedule_visit(self.token);
        match outcome {
            Ok((stream, peer)) => {
                self.is_failing.set(false);
                let (stream, listener) = (Stream::from_mio(stream), self.listener());
                self.delivery.deliver(
                    core,
                    self.on_accepted,
                    Accepted {
                        stream,
                        peer,
                        listener,
                    },
                );
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock => self.may_have_clients.set(false),
                ErrorKind::Interrupted
                | ErrorKind::ConnectionAborted
                | ErrorKind::ConnectionReset => {}
                _ => self.pause(core, error),
            },
        }
    }

    fn pause(self: Rc<Self>, core: &Core, error: io::Error) {
        self.is_pausing.set(true);
        let acceptor = self.clone();
        let (timer, slot) = core.call_after(RETRY_AFTER, move |core| {
            acceptor.is_pausing.set(false);
            Reactor::of(core).schedule_visit(acceptor.token);
        });
        core.adopt_for_current(timer, slot);
        if !self.is_failing.replace(true) {
            tracing::warn!(target: "qb", address = %self.address, %error, "cannot accept for now");
            let listener = self.listener();
            self.delivery
                .deliver_if_handled(core, AcceptFailed { listener, error });
        }
    }
}

impl Source for Acceptor {
    fn on_ready(&self, _: &Core, _: &Event) {
        self.may_have_clients.set(true);
    }

    fn serve(self: Rc<Self>, core: &Core, turns: usize) -> usize {
        self.delivery
            .take_turns(core, turns, || self.may_accept(core))
    }

    fn wants_visit(&self, core: &Core) -> bool {
        !self.delivery.is_waiting() && self.may_accept(core)
    }
}
