//! A rustls session between a connection's buffers and its socket.

use std::error::Error;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};

use bytes::{Buf, BufMut};

use super::buffer::Buffer;
use super::wire::{Received, Wire};
use crate::net::DisconnectReason;
use crate::outcome::{BoxError, catch};

/// rustls reads 4 KiB at a time, so a visit takes as much as it does of a plain connection.
const READS_PER_VISIT: usize = 16;
/// Three full records. The rest stays in the write buffer, where the write limit counts it.
const ENCRYPTED_AT_ONCE: usize = 48 * 1024;
const HEADER_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Handshaking,
    Established,
    /// Nothing more can be encrypted. An alert may still go out.
    Broken,
}

pub struct Tls {
    pub session: rustls::Connection,
    stage: Stage,
    records: Records,
    /// The session may hold plain text, or the end of it, that no poll will announce.
    has_input: bool,
    /// Reported once the plain text that came before it has been read.
    failure: Option<DisconnectReason>,
    encrypted: Buffer,
    /// `close_notify` is in `encrypted` or has gone, or the socket takes no more.
    has_ended_output: bool,
}

// A panic in the session breaks it for good, so nobody sees it half changed. `Stream` has these traits.
impl UnwindSafe for Tls {}
impl RefUnwindSafe for Tls {}

impl Tls {
    pub fn new(session: rustls::Connection) -> Self {
        Self {
            session,
            stage: Stage::Handshaking,
            records: Records::default(),
            has_input: false,
            failure: None,
            encrypted: Buffer::default(),
            has_ended_output: false,
        }
    }

    pub fn is_handshaking(&self) -> bool {
        self.stage == Stage::Handshaking
    }

    pub fn is_broken(&self) -> bool {
        self.stage == Stage::Broken
    }

    pub fn has_input(&self) -> bool {
        self.has_input
    }

    pub fn has_part(&self) -> bool {
        self.stage == Stage::Established && self.records.header_seen > 0
    }

    pub fn has_output(&self) -> bool {
        !self.has_ended_output && self.session.wants_write()
    }

    pub fn unsent(&self) -> usize {
        self.encrypted.bytes.len()
    }

    pub fn abandon_handshake(&mut self) {
        self.stage = Stage::Broken;
    }

    pub fn give_up_output(&mut self) {
        self.has_ended_output = true;
        self.encrypted = Buffer::default();
    }

    /// Reads what the handshake needs. Plain text that comes with its end waits for `receive`.
    pub fn shake_hands(&mut self, wire: &mut Wire) -> Result<(), DisconnectReason> {
        for _ in 0..READS_PER_VISIT {
            if !wire.may_read {
                break;
            }
            let outcome = self.read_records(wire);
            if !self.session.is_handshaking() {
                (self.stage, self.has_input) = (Stage::Established, true);
                self.failure = outcome.err();
                break;
            }
            outcome.inspect_err(|_| self.stage = Stage::Broken)?;
        }
        Ok(())
    }

    /// `scratch` must not be empty.
    pub fn receive<'a>(
        &mut self,
        wire: &mut Wire,
        scratch: &'a mut [u8],
    ) -> Result<Received<'a>, DisconnectReason> {
        let (mut filled, mut reads) = (0, 0);
        self.has_input = true;
        while filled < scratch.len() {
            match self.session.reader().read(&mut scratch[filled..]) {
                Ok(0) if filled == 0 => return Ok(Received::End),
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(_) if self.failure.is_some() => break,
                Err(_) if wire.may_read && reads < READS_PER_VISIT => {
                    reads += 1;
                    self.failure = self.read_records(wire).err();
                }
                Err(_) => {
                    self.has_input = false;
                    break;
                }
            }
        }
        if filled > 0 {
            return Ok(Received::Bytes(&scratch[..filled]));
        }
        match self.failure.take() {
            None => Ok(Received::Nothing),
            Some(reason) => {
                if matches!(reason, DisconnectReason::Protocol(_)) {
                    self.stage = Stage::Broken;
                }
                Err(reason)
            }
        }
    }

    /// One read of the socket.
    fn read_records(&mut self, wire: &mut Wire) -> Result<(), DisconnectReason> {
        let mut reader = WireReader {
            wire,
            records: &mut self.records,
            has_failed: false,
        };
        match self.session.read_tls(&mut reader) {
            Ok(0) => {
                let what = match self.stage {
                    Stage::Handshaking => "the peer closed the connection during the TLS handshake",
                    _ => "the TLS stream was cut short: the peer sent no close_notify",
                };
                Err(DisconnectReason::Io(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    what,
                )))
            }
            // The configuration's verifiers and resolvers are user code.
            Ok(_) => match catch(|| self.session.process_new_packets()) {
                Ok(Ok(_)) => Ok(()),
                Ok(Err(error)) => Err(self.refuse(error.into())),
                Err(panic) => {
                    self.give_up_output();
                    Err(self.refuse(panic.to_string().into()))
                }
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            Err(error) if reader.has_failed => Err(DisconnectReason::Io(error)),
            Err(error) => Err(self.refuse(error.into())),
        }
    }

    fn refuse(&self, cause: BoxError) -> DisconnectReason {
        let stage = self.stage;
        DisconnectReason::Protocol(Box::new(TlsError { stage, cause }))
    }

    /// If `is_last`, `close_notify` follows the buffer.
    pub fn transmit(
        &mut self,
        wire: &mut Wire,
        plain: &mut Buffer,
        is_last: bool,
    ) -> io::Result<bool> {
        plain.note_size();
        let mut has_moved = false;
        loop {
            let may_encrypt = self.stage == Stage::Established && !self.has_ended_output;
            if may_encrypt && self.encrypted.bytes.is_empty() && !plain.bytes.is_empty() {
                let part = &plain.bytes[..plain.bytes.len().min(ENCRYPTED_AT_ONCE)];
                let count = self.session.writer().write(part)?;
                plain.bytes.advance(count);
            }
            self.collect_records()?;
            if self.encrypted.bytes.is_empty() {
                if !(may_encrypt && is_last && plain.bytes.is_empty()) {
                    break;
                }
                self.session.send_close_notify();
                self.collect_records()?;
                self.has_ended_output = true;
            }
            match wire.transmit(&mut self.encrypted) {
                Ok(moved) => has_moved |= moved,
                // All the data has gone. A peer need not wait for `close_notify` before it closes.
                Err(_) if self.has_ended_output => self.give_up_output(),
                Err(error) => return Err(error),
            }
            if !self.encrypted.bytes.is_empty() {
                break;
            }
        }
        plain.shrink();
        Ok(has_moved)
    }

    /// rustls would hand them to `write_vectored`, which can raise SIGPIPE.
    fn collect_records(&mut self) -> io::Result<()> {
        while self.has_output() {
            self.session
                .write_tls(&mut (&mut self.encrypted.bytes).writer())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tls").field(&self.stage).finish()
    }
}

/// Follows the records' lengths. rustls does not say when it holds part of one, and the frame timeout has to know.
#[derive(Default)]
struct Records {
    /// Zero between two records.
    header_seen: usize,
    /// While the header comes in, its last two bytes.
    body_left: u16,
}

impl Records {
    fn pass(&mut self, mut bytes: &[u8]) {
        while let Some(&first) = bytes.first() {
            if self.header_seen < HEADER_BYTES {
                self.header_seen += 1;
                self.body_left = self.body_left << 8 | u16::from(first);
                bytes.advance(1);
            } else {
                let count = bytes.len().min(self.body_left.into());
                self.body_left -= count as u16;
                bytes.advance(count);
            }
            if self.header_seen == HEADER_BYTES && self.body_left == 0 {
                self.header_seen = 0;
            }
        }
    }
}

struct WireReader<'a> {
    wire: &'a mut Wire,
    records: &'a mut Records,
    /// Tells the system's errors from those of rustls.
    has_failed: bool,
}

impl Read for WireReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self
            .wire
            .receive(buffer)
            .inspect_err(|_| self.has_failed = true)?
        {
            Received::Bytes(bytes) => {
                self.records.pass(bytes);
                Ok(bytes.len())
            }
            Received::Nothing => Err(ErrorKind::WouldBlock.into()),
            Received::End => Ok(0),
        }
    }
}

#[derive(Debug)]
struct TlsError {
    stage: Stage,
    cause: BoxError,
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Stage::Handshaking => write!(f, "the TLS handshake failed: {}", self.cause),
            _ => write!(f, "TLS failed: {}", self.cause),
        }
    }
}

impl Error for TlsError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.cause)
    }
}
