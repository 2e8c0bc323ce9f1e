//! The life of a connection, whatever its codec. It can outlast its owner, to hand over what was sent.

mod answering;
mod closing;
mod handshake;
mod reading;
mod writing;

pub use reading::Decoded;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;

use mio::Token;

use self::answering::Answers;
use super::reactor::{Reactor, Source};
use super::readiness::Readiness;
use super::timeouts::{ReadWait, Timeout};
use super::transport::{Buffer, Transport};
use super::{ConnOptions, DisconnectReason, Drained};
use crate::scheduler::{Core, Port};
use crate::stream::Delivery;
use crate::sys::Time;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Open,
    /// The last bytes are going out. From here on, input is thrown away.
    Flushing,
    /// The system has them all. Closing while the peer still sends would reset the connection and could lose them.
    Lingering {
        at_most_until: Time,
    },
    Gone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    /// The codec needs more bytes.
    Hungry,
    /// The codec has not seen all of the buffer.
    Fed,
    /// No more will come, and the codec has yet to finish.
    Ending,
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Open,
    /// The end is sent once the buffer is empty.
    Ending,
    Ended,
}

/// What the owner hears next.
pub enum NextEvent {
    Secured,
    Input,
    Drained,
    /// The owner hears nothing, but has to be free.
    Answered,
    Disconnected(DisconnectReason),
}

pub struct Connection {
    pub delivery: Delivery,
    token: Token,
    port: &'static Port,
    options: ConnOptions,
    pub transport: RefCell<Transport>,
    phase: Cell<Phase>,
    watch: Timeout,
    handshake_watch: Timeout,
    owes_secured: Cell<bool>,

    input: Cell<Input>,
    incoming: RefCell<Buffer>,
    read_wait: Cell<ReadWait>,
    /// Bytes have come since the last frame. The codec may have taken them out of the buffer.
    has_part: Cell<bool>,
    is_paused: Cell<bool>,

    output: Cell<Output>,
    outgoing: RefCell<Buffer>,
    is_flush_scheduled: Cell<bool>,
    /// Bytes wait for the peer, so a shutdown waits too.
    is_in_flight: Cell<bool>,
    /// Reported once the frames that came before it have been delivered.
    write_error: Cell<Option<io::Error>>,
    wants_drained: bool,
    /// What is going out holds the owner's bytes, and not only those of TLS itself.
    is_draining: Cell<bool>,
    owes_drained: Cell<bool>,
    answers: Answers,

    /// The owner has yet to hear it.
    reason: RefCell<Option<DisconnectReason>>,
    has_owner: Cell<bool>,
    /// The peer is at fault, so the owner is told before the flush, and the peer cannot prolong the lingering.
    is_cut_short: Cell<bool>,
}

impl Connection {
    pub fn new(
        core: &Core,
        transport: Transport,
        token: Token,
        delivery: Delivery,
        options: ConnOptions,
    ) -> Self {
        Self {
            wants_drained: delivery.is_handled::<Drained>(core),
            delivery,
            token,
            port: core.port(),
            options,
            transport: RefCell::new(transport),
            phase: Cell::new(Phase::Open),
            watch: Timeout::default(),
            handshake_watch: Timeout::default(),
            owes_secured: Cell::new(false),
            is_paused: Cell::new(false),
            input: Cell::new(Input::Hungry),
            incoming: RefCell::default(),
            read_wait: Cell::default(),
            has_part: Cell::new(false),
            output: Cell::new(Output::Open),
            outgoing: RefCell::default(),
            is_flush_scheduled: Cell::new(false),
            is_in_flight: Cell::new(false),
            write_error: Cell::new(None),
            is_draining: Cell::new(false),
            owes_drained: Cell::new(false),
            answers: Answers::default(),
            reason: RefCell::new(None),
            has_owner: Cell::new(true),
            is_cut_short: Cell::new(false),
        }
    }

    pub fn start(&self, core: &Core) {
        if self.is_handshaking() {
            self.begin_handshake(core);
        }
        self.await_input(core);
        self.proceed(core);
    }

    fn has_event(&self) -> bool {
        match self.phase.get() {
            Phase::Open => {
                matches!(self.input.get(), Input::Fed | Input::Ending) && !self.is_paused.get()
                    || self.owes_drained.get()
                    || self.owes_secured.get()
                    || self.has_answered()
            }
            Phase::Flushing if !self.is_cut_short.get() => false,
            _ => self.has_owner.get() && self.reason.borrow().is_some(),
        }
    }

    pub fn take_event(&self) -> Option<NextEvent> {
        if !self.has_event() {
            None
        } else if self.phase.get() != Phase::Open {
            self.reason.take().map(NextEvent::Disconnected)
        } else if self.owes_secured.take() {
            Some(NextEvent::Secured)
        } else if self.owes_drained.take() {
            Some(NextEvent::Drained)
        } else if self.awaits_answers() {
            Some(NextEvent::Answered)
        } else {
            Some(NextEvent::Input)
        }
    }

    /// After any change: schedules the turn, the visit or the timeout that is now needed.
    pub fn proceed(&self, core: &Core) {
        if self.phase.get() != Phase::Gone {
            Reactor::of(core).schedule_visit(self.token);
        } else if self.has_event() {
            self.delivery.request_turn(core);
        }
    }

    fn has_timed_out(self: &Rc<Self>, core: &Core) -> bool {
        self.has_passed(&self.watch, core)
    }

    fn has_passed(self: &Rc<Self>, timeout: &Timeout, core: &Core) -> bool {
        let connection = Rc::downgrade(self);
        timeout.has_expired(core, move |core| {
            if let Some(connection) = connection.upgrade() {
                connection.retry_io(core);
            }
        })
    }

    /// Before a timeout counts, the socket is tried: the core may have been too busy to poll, and the poller says
    /// nothing of a little room to write.
    fn retry_io(self: Rc<Self>, core: &Core) {
        let mut transport = self.transport.borrow_mut();
        (transport.wire.may_read, transport.wire.may_write) = (true, true);
        drop(transport);
        self.schedule_flush(core);
        self.proceed(core);
    }
}

impl Source for Connection {
    fn on_ready(&self, core: &Core, readiness: Readiness) {
        self.transport.borrow_mut().wire.on_ready(readiness);
        if self.is_in_flight.get() {
            self.schedule_flush(core);
        }
    }

    fn serve(self: Rc<Self>, core: &Core, turns: usize) -> usize {
        if self.is_handshaking() && self.phase.get() != Phase::Gone {
            self.shake_hands(core);
        }
        self.read(core);
        let taken = self.delivery.take_turns(core, turns, || self.has_event());
        match self.phase.get() {
            Phase::Open if self.is_waiting_for_peer() && self.has_timed_out(core) => {
                self.cut_short(core, DisconnectReason::Idle);
            }
            Phase::Open if self.awaits_answers() && self.has_timed_out(core) => {
                self.give_up_answers(core)
            }
            Phase::Lingering { .. } if self.has_timed_out(core) => self.release(core),
            _ => {}
        }
        taken
    }

    fn wants_visit(&self, core: &Core) -> bool {
        self.phase.get() != Phase::Gone
            && (self.wants_read(core) || !self.delivery.is_waiting() && self.has_event())
    }

    fn flush(self: Rc<Self>, core: &Core) {
        self.is_flush_scheduled.set(false);
        self.write(core);
        if self.phase.get() == Phase::Flushing && self.has_timed_out(core) {
            self.abort(core, DisconnectReason::SlowPeer);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.give_up_unsent();
    }
}
