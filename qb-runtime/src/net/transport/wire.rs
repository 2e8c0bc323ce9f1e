//! A socket, and what the system last said about it.

use std::io::{self, ErrorKind};

use bytes::Buf;

use super::buffer::Buffer;
use super::socket::Socket;
use crate::net::readiness::Readiness;

/// Of 8 KiB each.
const READS_AT_DROP: usize = 128;

pub enum Received<'a> {
    Bytes(&'a [u8]),
    Nothing,
    End,
}

pub struct Wire {
    /// `None` once it is closed.
    pub stream: Option<Socket>,
    pub may_read: bool,
    pub may_write: bool,
    /// A short read may leave something behind that the poller will not announce again: the end of the input, an
    /// error, or the bytes behind TCP's urgent mark.
    must_drain: bool,
    pub has_error: bool,
    pub has_written: bool,
}

impl Wire {
    pub fn new(stream: Socket) -> Self {
        Self {
            must_drain: !stream.is_emptied_by_short_read(),
            stream: Some(stream),
            may_read: false,
            may_write: true,
            has_error: false,
            has_written: false,
        }
    }

    #[inline]
    pub fn on_ready(&mut self, readiness: Readiness) {
        self.has_error |= readiness.has_error;
        self.must_drain |= readiness.is_urgent;
        self.may_read |= readiness.is_readable;
        self.may_write |= readiness.is_writable || readiness.has_error;
        if readiness.is_read_closed || readiness.has_error {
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
        self.stream.as_ref().map_or(Ok(()), Socket::send_end)
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.has_error = false;
        self.stream.as_ref()?.take_error()
    }
}

impl Drop for Wire {
    /// The engine has ended first. Closing with unread input would reset the connection and lose the last writes.
    fn drop(&mut self) {
        if let Some(stream) = &mut self.stream {
            let mut unwanted = [0; 8 * 1024];
            for _ in 0..READS_AT_DROP {
                if !matches!(stream.read(&mut unwanted), Ok(1..)) {
                    break;
                }
            }
        }
    }
}
