//! A UDP socket on its core. UDP cannot slow a sender down, so the socket is read even while its owner is busy, and what
//! finds no room is counted.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;

use bytes::Bytes;
use mio::{Interest, Token};

use super::socket::Socket;
use crate::net::reactor::{Reactor, Source};
use crate::net::readiness::Readiness;
use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, Current, Role, Shared, Stage, VTable};
use crate::stream::Delivery;

/// In each direction.
const QUEUE_BYTES: usize = 1024 * 1024;
/// What a datagram counts for besides its bytes, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 64;

/// Calls the owner with the socket's own address, a datagram, and its sender.
pub type Deliver = fn(&Core, &Delivery, SocketAddr, Bytes, SocketAddr);

#[derive(Default)]
struct Queue {
    datagrams: VecDeque<(Bytes, SocketAddr)>,
    bytes: usize,
}

impl Queue {
    /// Returns whether there was room.
    fn push(&mut self, bytes: Bytes, peer: SocketAddr) -> bool {
        let total = self.bytes + bytes.len() + OVERHEAD_BYTES;
        if total <= QUEUE_BYTES {
            self.bytes = total;
            self.datagrams.push_back((bytes, peer));
        }
        total <= QUEUE_BYTES
    }

    fn pop(&mut self) -> Option<(Bytes, SocketAddr)> {
        let (bytes, peer) = self.datagrams.pop_front()?;
        self.bytes -= bytes.len() + OVERHEAD_BYTES;
        Some((bytes, peer))
    }

    fn len(&self) -> usize {
        self.datagrams.len()
    }
}

pub struct Endpoint {
    socket: RefCell<Option<Socket>>,
    token: Token,
    address: SocketAddr,
    delivery: Delivery,
    deliver: Deliver,
    may_read: Cell<bool>,
    incoming: RefCell<Queue>,
    /// What the system had no room for yet.
    outgoing: RefCell<Queue>,
    overflows_counted: Cell<u32>,
}

/// The entry that ties an endpoint to its owner.
struct Bound(Rc<Endpoint>);

impl HasVTable<VTable> for Bound {
    const VTABLE: &'static VTable = &VTable {
        fire: |core, id, _| {
            if let Some(endpoint) = Endpoint::find(core, id) {
                endpoint.take_turn(core);
            }
        },
        ..VTable::of::<Self>(Role::Other)
    };
}

impl Drop for Bound {
    fn drop(&mut self) {
        let endpoint = &self.0;
        endpoint.send_queued();
        endpoint.count_overflows();
        let left = endpoint.incoming.take().len() + endpoint.outgoing.take().len();
        endpoint.count_dropped(left, &"the socket was closed first");
        Current::with(|core| {
            if let Some((core, socket)) = core.zip(endpoint.socket.take()) {
                Reactor::of(core).remove(endpoint.token, socket);
            }
        });
    }
}

impl Endpoint {
    /// Returns its entry.
    pub fn open(
        core: &Core,
        owner: ActorId,
        socket: Socket,
        address: SocketAddr,
        deliver: Deliver,
    ) -> io::Result<ActorId> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        let endpoint = Reactor::start(core)?.register(socket, interest, |socket, token| Self {
            socket: RefCell::new(Some(socket)),
            token,
            address,
            delivery: Delivery::new(core, owner, core.slots().insert::<Bound>().0),
            deliver,
            may_read: Cell::new(false),
            incoming: RefCell::default(),
            outgoing: RefCell::default(),
            overflows_counted: Cell::new(0),
        })?;
        let entry = endpoint.delivery.entry;
        let slot = core.slots().get(entry).expect("it has just been opened");
        slot.value.put(Pooled::new(Bound(endpoint)));
        Ok(entry)
    }

    pub fn find(core: &Core, entry: ActorId) -> Option<Rc<Self>> {
        Some(
            core.slots()
                .get(entry)?
                .value
                .borrow_mut::<Bound>()?
                .0
                .clone(),
        )
    }

    pub fn send(&self, bytes: &[u8], peer: SocketAddr) {
        let is_done = self.outgoing.borrow().len() == 0 && self.try_send(bytes, peer);
        if !is_done
            && !self
                .outgoing
                .borrow_mut()
                .push(Bytes::copy_from_slice(bytes), peer)
        {
            self.count_dropped(1, &"they are sent faster than the system takes them");
        }
    }

    /// Returns `false` if the system has no room for now.
    fn try_send(&self, bytes: &[u8], peer: SocketAddr) -> bool {
        let outcome = self
            .socket
            .borrow()
            .as_ref()
            .map(|socket| socket.send_to(bytes, peer));
        match outcome {
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => return false,
            Some(Err(error)) => {
                let size = bytes.len();
                self.count_dropped(
                    1,
                    &format_args!("cannot send {size} bytes to {peer}: {error}"),
                );
            }
            _ => {}
        }
        true
    }

    fn send_queued(&self) {
        while let Some((bytes, peer)) = { self.outgoing.borrow().datagrams.front().cloned() }
            && self.try_send(&bytes, peer)
        {
            self.outgoing.borrow_mut().pop();
        }
    }

    fn wants_read(&self, core: &Core) -> bool {
        self.may_read.get()
            && self.socket.borrow().is_some()
            && core.shared().stage() == Stage::Running
    }

    /// Returns how often it read.
    fn read(&self, core: &Core, most: usize) -> usize {
        let mut reads = 0;
        while reads < most && self.wants_read(core) {
            reads += 1;
            let receive = |socket: &Socket| socket.receive_from(&mut Reactor::of(core).scratch());
            let Some(outcome) = self.socket.borrow().as_ref().map(receive) else {
                break;
            };
            match outcome {
                Ok((bytes, peer)) => {
                    if !self.incoming.borrow_mut().push(bytes, peer) {
                        self.count_dropped(1, &"they arrive faster than their actor handles them");
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_read.set(false),
                // Windows reports here that an earlier datagram found nobody.
                Err(error) => self.count_dropped(1, &error),
            }
        }
        // A socket that has overflowed holds more than one datagram, and the last read finds none.
        if reads > 2 {
            self.count_overflows();
        }
        reads
    }

    fn has_event(&self) -> bool {
        self.incoming.borrow().len() > 0
    }

    fn take_turn(&self, core: &Core) {
        if self.delivery.begin_turn(core)
            && let Some((bytes, peer)) = { self.incoming.borrow_mut().pop() }
        {
            Reactor::of(core).schedule_visit(self.token);
            (self.deliver)(core, &self.delivery, self.address, bytes, peer);
        }
    }

    fn count_overflows(&self) {
        if let Some(total) = { self.socket.borrow().as_ref().and_then(Socket::overflows) } {
            let new = total.wrapping_sub(self.overflows_counted.replace(total));
            self.count_dropped(new as usize, &"the system's receive buffer was full");
        }
    }

    fn count_dropped(&self, count: usize, reason: &dyn Display) {
        count_dropped(self.delivery.entry, self.address, count, reason);
    }
}

impl Source for Endpoint {
    fn on_ready(&self, core: &Core, readiness: Readiness) {
        if readiness.is_readable || readiness.has_error {
            self.may_read.set(true);
        }
        if readiness.is_writable && self.outgoing.borrow().len() > 0 {
            Reactor::of(core).schedule_flush(self.token);
        }
    }

    fn serve(self: Rc<Self>, core: &Core, turns: usize) -> usize {
        let reads = self.read(core, turns);
        reads.max(self.delivery.take_turns(core, turns, || self.has_event()))
    }

    fn wants_visit(&self, core: &Core) -> bool {
        self.wants_read(core) || !self.delivery.is_waiting() && self.has_event()
    }

    fn flush(self: Rc<Self>, _: &Core) {
        self.send_queued();
    }
}

pub fn count_dropped(entry: ActorId, socket: SocketAddr, count: usize, reason: &dyn Display) {
    if count > 0
        && let Some((engine, core)) = Shared::of(entry)
    {
        let metrics = &engine.ports[core].metrics;
        metrics.dropped_datagrams.add(count as i64);
        let now = engine.clock.now_as_instant();
        if let Some(left_out) = { metrics.datagram_log.lock().admit(now) } {
            // A subscriber is user code.
            _ = crate::outcome::catch(|| {
                tracing::warn!(target: "qb", %socket, count, %reason, left_out, "datagrams were dropped");
            });
        }
    }
}
