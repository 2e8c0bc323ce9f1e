//! Accepting connections.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;

use mio::{Interest, Token};

use super::listening::{ListeningSocket, bind_first};
use super::reactor::{Reactor, Source};
use super::readiness::Readiness;
use super::{AcceptFailed, Accepted, Listener, Stream};
use crate::actor::{Ctx, Handles};
use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, Current, Role, Stage, VTable};
use crate::stream::{Delivery, Handler, handler};

/// Nothing announces that a descriptor is free again.
const RETRY_AFTER: Duration = Duration::from_millis(50);

impl<A> Ctx<A> {
    /// Listens for TCP connections, each of which arrives as [`Accepted`].
    ///
    /// A host name is resolved here and blocks the core meanwhile. The first of its addresses that binds is used.
    ///
    /// # Errors
    /// If the address is malformed, taken or not this machine's.
    pub fn listen(&mut self, address: impl ToSocketAddrs) -> io::Result<Listener>
    where
        A: Handles<Accepted>,
    {
        Core::running(|core| {
            let (socket, address) =
                bind_first(address, |address| ListeningSocket::bind(core, address))?;
            let announcer = TcpAnnouncer(address, handler::<A, Accepted>());
            let entry = start_accepting(core, self.id(), socket, announcer)?;
            Ok(Listener { entry, address })
        })
    }
}

/// Makes the events of one kind of listener.
pub trait Announcer {
    fn accepted(&self, core: &Core, delivery: &Delivery, stream: Stream, peer: Option<SocketAddr>);
    fn failed(&self, core: &Core, delivery: &Delivery, error: io::Error);
}

struct TcpAnnouncer(SocketAddr, Handler<Accepted>);

impl TcpAnnouncer {
    fn listener(&self, delivery: &Delivery) -> Listener {
        Listener {
            entry: delivery.entry,
            address: self.0,
        }
    }
}

impl Announcer for TcpAnnouncer {
    fn accepted(&self, core: &Core, delivery: &Delivery, stream: Stream, peer: Option<SocketAddr>) {
        let accepted = Accepted {
            stream,
            peer: peer.expect("a TCP client has an address"),
            listener: self.listener(delivery),
        };
        delivery.deliver(core, self.1, accepted);
    }

    fn failed(&self, core: &Core, delivery: &Delivery, error: io::Error) {
        tracing::warn!(target: "qb", address = %self.0, %error, "cannot accept for now");
        let listener = self.listener(delivery);
        delivery.deliver_if_handled(core, AcceptFailed { listener, error });
    }
}

/// Returns the listener's entry.
pub fn start_accepting(
    core: &Core,
    owner: ActorId,
    socket: ListeningSocket,
    announcer: impl Announcer + 'static,
) -> io::Result<ActorId> {
    let acceptor =
        Reactor::start(core)?.register(socket, Interest::READABLE, |socket, token| Acceptor {
            socket: RefCell::new(Some(socket)),
            token,
            delivery: Delivery::new(core, owner, core.slots().insert::<Listening>().0),
            announcer: Box::new(announcer),
            may_have_clients: Cell::new(false),
            is_failing: Cell::new(false),
            is_pausing: Cell::new(false),
        })?;
    let entry = acceptor.delivery.entry;
    let slot = core.slots().get(entry).expect("it has just been opened");
    slot.value.put(Pooled::new(Listening(acceptor)));
    Ok(entry)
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
    socket: RefCell<Option<ListeningSocket>>,
    token: Token,
    delivery: Delivery,
    announcer: Box<dyn Announcer>,
    may_have_clients: Cell<bool>,
    is_failing: Cell<bool>,
    is_pausing: Cell<bool>,
}

impl Acceptor {
    fn may_accept(&self, core: &Core) -> bool {
        self.may_have_clients.get()
            && !self.is_pausing.get()
            && self.socket.borrow().is_some()
            && core.shared().stage() == Stage::Running
    }

    fn take_turn(self: Rc<Self>, core: &Core) {
        if !self.delivery.begin_turn(core) || !self.may_accept(core) {
            return;
        }
        let Some(outcome) = self.socket.borrow().as_ref().map(ListeningSocket::accept) else {
            return;
        };
        Reactor::of(core).schedule_visit(self.token);
        match outcome {
            Ok((stream, peer)) => {
                self.is_failing.set(false);
                self.announcer.accepted(core, &self.delivery, stream, peer);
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
            self.announcer.failed(core, &self.delivery, error);
        }
    }
}

impl Source for Acceptor {
    fn on_ready(&self, _: &Core, _: Readiness) {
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
