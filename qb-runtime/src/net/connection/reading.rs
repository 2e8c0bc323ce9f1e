//! From the socket to the codec.

use bytes::BytesMut;

use super::{Connection, Input, Output, Phase};
use crate::net::reactor::Reactor;
use crate::net::timeouts::ReadWait;
use crate::net::transport::{Received, Transport};
use crate::net::{DisconnectReason, ReadClosed};
use crate::outcome::BoxError;
use crate::scheduler::{Core, Stage};

pub enum Decoded<T> {
    Frame(T),
    ReadClosed,
    Nothing,
}

impl Connection {
    pub(super) fn wants_read(&self, core: &Core) -> bool {
        let transport = self.transport.borrow();
        match (self.phase.get(), self.input.get()) {
            (Phase::Gone, _) | (Phase::Open, Input::Fed | Input::Ending) => false,
            _ if transport.is_handshaking() => transport.wire.may_read,
            (_, Input::Ended) => transport.wire.has_error,
            (Phase::Open, Input::Hungry) => {
                transport.has_input()
                    && !self.delivery.is_waiting()
                    && !self.is_paused.get()
                    && core.shared().stage() == Stage::Running
            }
            _ => transport.wire.may_read,
        }
    }

    pub(super) fn is_waiting_for_peer(&self) -> bool {
        self.input.get() == Input::Hungry
            && !self.is_paused.get()
            && !self.transport.borrow().has_input()
    }

    pub fn pause(&self, core: &Core) {
        self.is_paused.set(true);
        // It would wait behind the frames, for an owner that may resume only when a write has drained.
        if let Some(error) = self.write_error.take() {
            self.abort(core, DisconnectReason::Io(error));
        }
    }

    pub fn resume(&self, core: &Core) {
        if self.is_paused.replace(false) {
            self.read_wait.take();
            if self.input.get() == Input::Hungry {
                self.await_input(core);
            }
            self.proceed(core);
        }
    }

    pub(super) fn read(&self, core: &Core) {
        if !self.wants_read(core) || self.is_handshaking() {
            return;
        }
        if self.input.get() == Input::Ended {
            return self.check_for_reset(core);
        }
        let is_open = self.phase.get() == Phase::Open;
        let mut scratch = Reactor::of(core).scratch();
        let room = if is_open {
            scratch
                .len()
                .min(self.options.read_limit - self.incoming.borrow().bytes.len())
        } else {
            scratch.len()
        };
        let scratch = &mut scratch[..room];
        let mut transport = self.transport.borrow_mut();
        let Transport { wire, tls } = &mut *transport;
        // Input that is thrown away is not decrypted.
        let received = match tls {
            Some(tls) if is_open => {
                let received = tls.receive(wire, scratch);
                if tls.has_output() {
                    self.schedule_flush(core);
                }
                drop(transport);
                match received {
                    Ok(Received::Nothing) => return self.await_input(core),
                    Ok(received) => Ok(received),
                    Err(reason) => return self.fail_tls(core, reason),
                }
            }
            _ => {
                let received = wire.receive(scratch);
                drop(transport);
                received
            }
        };
        match received {
            Ok(Received::Nothing) => {}
            Ok(Received::Bytes(bytes)) if is_open => {
                self.incoming.borrow_mut().append(bytes);
                self.has_part.set(true);
                self.input.set(Input::Fed);
            }
            Ok(Received::Bytes(_)) => self.prolong_lingering(core),
            Ok(Received::End) => match self.write_error.take() {
                // The input was cut off, so what is left of it is no frame.
                Some(error) => self.abort(core, DisconnectReason::Io(error)),
                None if is_open => self.input.set(Input::Ending),
                None => self.end_unwanted_input(core),
            },
            Err(error) => self.abort(core, DisconnectReason::Io(error)),
        }
    }

    fn check_for_reset(&self, core: &Core) {
        let Some(error) = ({ self.transport.borrow_mut().wire.take_error() }) else {
            return;
        };
        // A TLS peer that ends in good order still resets the connection if it has left a session ticket unread.
        let has_tls = self.transport.borrow().tls.is_some();
        let is_closing = self.phase.get() == Phase::Flushing || self.awaits_answers();
        if has_tls && is_closing && self.unsent() == 0 {
            self.reason
                .borrow_mut()
                .get_or_insert(DisconnectReason::PeerClosed);
            self.release(core);
        } else {
            self.abort(core, DisconnectReason::Io(error));
        }
    }

    /// Gives the buffer to `decode`, which also learns whether the input has ended.
    pub fn decode<T>(
        &self,
        core: &Core,
        decode: impl FnOnce(&mut BytesMut, bool) -> Result<Option<T>, BoxError>,
    ) -> Decoded<T> {
        let has_ended = self.input.get() == Input::Ending;
        let mut incoming = self.incoming.take();
        let outcome = decode(&mut incoming.bytes, has_ended);
        incoming.shrink();
        let left = incoming.bytes.len();
        self.incoming.replace(incoming);
        match outcome {
            Ok(Some(item)) => {
                self.read_wait.set(ReadWait::default());
                self.has_part.set(left > 0);
                return Decoded::Frame(item);
            }
            Ok(None) if has_ended => return self.end_input(core),
            Ok(None) if left < self.options.read_limit => self.await_input(core),
            Ok(None) => {
                let limit = self.options.read_limit;
                let error = format!("a frame is longer than the read limit of {limit} bytes");
                self.cut_short(core, DisconnectReason::Protocol(error.into()));
            }
            Err(error) => self.cut_short(core, DisconnectReason::Protocol(error)),
        }
        Decoded::Nothing
    }

    pub fn await_input(&self, core: &Core) {
        if self.phase.get() == Phase::Open {
            self.input.set(Input::Hungry);
            let mut read_wait = self.read_wait.get();
            let has_part = self.has_part.get() || self.transport.borrow().has_part();
            self.watch
                .set(read_wait.deadline(core, &self.options, has_part));
            self.read_wait.set(read_wait);
        }
    }

    fn end_input<T>(&self, core: &Core) -> Decoded<T> {
        self.input.set(Input::Ended);
        if let Some(error) = self.write_error.take() {
            self.abort(core, DisconnectReason::Io(error));
        } else if self.output.get() == Output::Open && self.delivery.is_handled::<ReadClosed>(core)
        {
            return Decoded::ReadClosed;
        } else {
            self.close_after_answers(core);
        }
        Decoded::Nothing
    }
}
