//! What carries a connection's bytes: a socket, and maybe TLS over it.

mod buffer;
mod socket;
#[cfg_attr(not(feature = "tls"), path = "no_tls.rs")]
mod tls;
mod wire;

pub use buffer::Buffer;
pub use socket::Socket;
pub use tls::Tls;
pub use wire::{Received, Wire};

use std::io;

pub struct Transport {
    pub wire: Wire,
    pub tls: Option<Box<Tls>>,
}

impl Transport {
    /// Whether a read may give the codec more.
    #[inline]
    pub fn has_input(&self) -> bool {
        self.wire.may_read || self.tls.as_ref().is_some_and(|tls| tls.has_input())
    }

    #[inline]
    pub fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// Whether bytes have come that the codec cannot be given yet.
    #[inline]
    pub fn has_part(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.has_part())
    }

    /// The bytes that have left the write buffer and that the system has not taken.
    #[inline]
    pub fn unsent(&self) -> usize {
        self.tls.as_ref().map_or(0, |tls| tls.unsent())
    }

    /// Writes until the buffer is empty or the system is full, and returns whether any byte went.
    #[inline]
    pub fn transmit(&mut self, buffer: &mut Buffer, is_last: bool) -> io::Result<bool> {
        match &mut self.tls {
            None => self.wire.transmit(buffer),
            Some(tls) => tls.transmit(&mut self.wire, buffer, is_last),
        }
    }

    pub fn send_end(&self) -> io::Result<()> {
        // TLS has told of the end already, and a peer that has gone may have answered that with a reset.
        let outcome = self.wire.send_end();
        if self.tls.is_some() { Ok(()) } else { outcome }
    }
}
