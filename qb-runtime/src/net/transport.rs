//! A stream with its two buffers, and what the system last said about it.

use std::io::{self, ErrorKind, Read, Write};

use bytes::{Buf, BytesMut};
use mio::Interest;
use mio::event::Event;
use mio::net::TcpStream;

/// A buffer that has held more than this is freed when it empties.
const KEPT_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Buffer {
    pub bytes: BytesMut,
    /// `capacity` does not count the part of the allocation that has been consumed.
    is_large: bool,
}

impl Buffer {
    fn note_size(&mut self) {
        self.is_large |= self.bytes.len() > KEPT_BYTES;
    }

    pub fn shrink(&mut self) {
        if self.is_large && self.bytes.is_empty() {
            *self = Self::default();
        }
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.note_size();
    }
}

pub enum Received<'a> {
    Bytes(&'a [u8]),
    Nothing,
    End,
}

pub struct Transport {
    /// `None` once it is closed.
    pub stream: Option<TcpStream>,
    pub may_read: bool,
    pub may_write: bool,
    /// A short read may leave something behind that the poller will not announce again: the end of the input, an
    /// error, or the bytes behind TCP's urgent mark.
    must_drain: bool,
    pub has_error: bool,
    pub has_written: bool,
}

impl Transport {
    #[cfg(target_os = "linux")]
    pub const INTEREST: Interest = Interest::READABLE
        .add(Interest::WRITABLE)
        .add(Interest::PRIORITY);
    #[cfg(not(target_os = "linux"))]
    pub const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);

    pub fn new(stream: TcpStream) -> Self {
        Self {
            stream: Some(stream),
            may_read: false,
            may_write: true,
            must_drain: !cfg!(target_os = "linux"),
            has_error: false,
            has_written: false,
        }
    }

    pub fn on_ready(&mut self, event: &Event) {
        self.has_error |= event.is_error();
        self.must_drain |= event.is_priority();
        self.may_read |= event.is_readable();
        self.may_write |= event.is_writable() || event.is_write_closed() || event.is_error();
        if event.is_read_closed() || event.is_error() {
            self.expect_end();
        }
    }

    pub fn expect_end(&mut self) {
        self.must_drain = true;
        self.may_read = true;
    }

    /// One read. `scratch` must not be empty.
    pub fn receive<'a>(&mut self, scratch: &'a mut [u8]) -> io::Result<Received<'a>> {
        let Some(stream) = &mut self.stream else {
            return Ok(Received::End);
        };
        match stream.read(scratch) {
            Ok(0) => Ok(Received::End),
            Ok(count) => {
                // With epoll a short read has usually emptied the socket, which saves the read that would say so.
                self.may_read = count == scratch.len() || self.must_drain;
                Ok(Received::Bytes(&scratch[..count]))
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(Received::Nothing),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.may_read = false;
                Ok(Received::Nothing)
            }
            Err(error) => Err(error),
        }
    }

    /// Writes until the buffer is empty or the system is full, and returns whether any byte went.
    pub fn transmit(&mut self, buffer: &mut Buffer) -> io::Result<bool> {
        buffer.note_size();
        let before = buffer.bytes.len();
        while self.may_write
            && !buffer.bytes.is_empty()
            && let Some(stream) = &mut self.stream
        {
            // Unlike `write_vectored`, this never raises SIGPIPE.
            match stream.write(&buffer.bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    self.has_written = true;
                    buffer.bytes.advance(count);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_write = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        buffer.shrink();
        Ok(buffer.bytes.len() < before)
    }

    pub fn send_end(&self) -> io::Result<()> {
        let shut = |stream: &TcpStream| stream.shutdown(std::net::Shutdown::Write);
        self.stream.as_ref().map_or(Ok(()), shut)
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.has_error = false;
        self.stream.as_ref()?.take_error().unwrap_or_else(Some)
    }
}

impl Drop for Transport {
    /// The engine has ended first. Closing with unread input would reset the connection and lose the last writes.
    fn drop(&mut self) {
        if let Some(stream) = &self.stream {
            _ = io::copy(&mut stream.take(16 * KEPT_BYTES as u64), &mut io::sink());
        }
    }
}
