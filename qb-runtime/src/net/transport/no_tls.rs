//! Takes the place of `tls.rs` without the feature `tls`. The type has no value, so the code that uses it compiles to nothing.

use std::io;

use super::buffer::Buffer;
use super::wire::{Received, Wire};
use crate::net::DisconnectReason;

#[derive(Debug)]
pub enum Tls {}

impl Tls {
    pub fn is_handshaking(&self) -> bool {
        match *self {}
    }

    pub fn has_input(&self) -> bool {
        match *self {}
    }

    pub fn has_part(&self) -> bool {
        match *self {}
    }

    pub fn has_output(&self) -> bool {
        match *self {}
    }

    pub fn unsent(&self) -> usize {
        match *self {}
    }

    pub fn is_broken(&self) -> bool {
        match *self {}
    }

    pub fn abandon_handshake(&mut self) {
        match *self {}
    }

    pub fn give_up_output(&mut self) {
        match *self {}
    }

    pub fn shake_hands(&mut self, _: &mut Wire) -> Result<(), DisconnectReason> {
        match *self {}
    }

    pub fn receive<'a>(
        &mut self,
        _: &mut Wire,
        _: &'a mut [u8],
    ) -> Result<Received<'a>, DisconnectReason> {
        match *self {}
    }

    pub fn transmit(&mut self, _: &mut Wire, _: &mut Buffer, _: bool) -> io::Result<bool> {
        match *self {}
    }
}
