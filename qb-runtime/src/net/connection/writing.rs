//! From the codec to the socket.

use std::io;

use bytes::BytesMut;

use super::{Connection, Input, Output, Phase};
use crate::net::DisconnectReason;
use crate::net::reactor::Reactor;
use crate::outcome::{BoxError, LostWork};
use crate::scheduler::{Core, Shared};

impl Connection {
    pub fn is_writable(&self) -> bool {
        self.phase.get() == Phase::Open && self.output.get() == Output::Open
    }

    pub fn unsent(&self) -> usize {
        self.buffered() + self.transport.borrow().unsent()
    }

    #[inline]
    pub(super) fn buffered(&self) -> usize {
        self.outgoing.borrow().bytes.len()
    }

    #[inline]
    pub fn send(&self, core: &Core, encode: impl FnOnce(&mut BytesMut) -> Result<(), BoxError>) {
        if !self.is_writable() {
            return;
        }
        let before = self.buffered();
        let outcome = encode(&mut self.outgoing.borrow_mut().bytes);
        self.owes_drained.set(false);
        self.schedule_flush(core);
        if let Err(error) = outcome {
            self.outgoing.borrow_mut().bytes.truncate(before);
            self.cut_short(core, DisconnectReason::Protocol(error));
        } else if self.buffered() > self.options.write_limit {
            self.relieve(core);
        }
    }

    /// The peer is blamed only for what the system will not take now.
    #[cold]
    fn relieve(&self, core: &Core) {
        self.transport.borrow_mut().wire.may_write = true;
        self.write(core);
        if self.buffered() > self.options.write_limit {
            self.abort(core, DisconnectReason::SlowPeer);
        }
    }

    pub fn close_write(&self, core: &Core) {
        if self.input.get() == Input::Ended {
            self.close(core, DisconnectReason::Closed);
        } else if self.is_writable() {
            self.output.set(Output::Ending);
            self.schedule_flush(core);
        }
    }

    #[inline]
    pub(super) fn schedule_flush(&self, core: &Core) {
        if !self.is_flush_scheduled.replace(true) {
            Reactor::of(core).schedule_flush(self.token);
        }
    }

    pub(super) fn write(&self, core: &Core) {
        let had_data = self.wants_drained && self.buffered() > 0;
        self.is_draining
            .update(|is_draining| is_draining || had_data);
        let is_ending = self.output.get() == Output::Ending;
        let outcome = self
            .transport
            .borrow_mut()
            .transmit(&mut self.outgoing.borrow_mut(), is_ending);
        let has_moved = match outcome {
            Ok(has_moved) => has_moved,
            Err(error) => return self.fail_output(core, error),
        };
        let is_empty = self.unsent() == 0;
        self.set_in_flight(!is_empty);
        if is_empty && is_ending && !self.is_handshaking() {
            self.output.set(Output::Ended);
            if let Err(error) = { self.transport.borrow().send_end() } {
                return self.fail_output(core, error);
            }
        }
        // A long answer that is paced by `Drained` may take any time, as long as the peer keeps reading.
        if has_moved && self.wants_drained && self.awaits_answers() {
            self.restart_close_timeout(core);
        }
        match self.phase.get() {
            Phase::Flushing if is_empty => self.linger(core),
            Phase::Flushing if has_moved => self.restart_close_timeout(core),
            Phase::Open if is_empty && self.is_draining.take() && self.is_writable() => {
                self.owes_drained.set(true);
                self.proceed(core);
            }
            _ => {}
        }
    }

    fn fail_output(&self, core: &Core, error: io::Error) {
        if self.phase.get() != Phase::Open
            || self.input.get() == Input::Ended
            || self.is_paused.get()
        {
            return self.abort(core, DisconnectReason::Io(error));
        }
        self.output.set(Output::Ended);
        self.give_up_unsent();
        self.write_error.set(Some(error));
        self.transport.borrow_mut().wire.expect_end();
        self.proceed(core);
    }

    pub(super) fn give_up_unsent(&self) {
        let bytes = self.unsent();
        self.outgoing.take();
        if let Some(tls) = &mut self.transport.borrow_mut().tls {
            tls.give_up_output();
        }
        if bytes > 0 && !self.has_owner.get() {
            tracing::warn!(target: "qb", bytes, "a connection whose actor has ended closed with bytes unsent");
            if let Some((engine, _)) = Shared::of(self.port.own_id()) {
                engine.note_lost(LostWork::Bytes);
            }
        }
        self.set_in_flight(false);
    }

    fn set_in_flight(&self, is_in_flight: bool) {
        if self.is_in_flight.replace(is_in_flight) != is_in_flight {
            self.port
                .metrics
                .in_flight
                .add(if is_in_flight { 1 } else { -1 });
        }
    }
}
