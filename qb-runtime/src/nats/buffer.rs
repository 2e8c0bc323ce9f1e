//! The bound on a bridge's unsent events and open asks. While there are any, a shutdown waits.

use std::sync::Arc;

use crate::actor::{EngineHandle, Hold};
use crate::sys::{Budget, Permit};

pub const BUFFER_MIB: usize = 32;

pub struct Buffer {
    engine: EngineHandle,
    bytes: Arc<Budget>,
}

/// Bytes of the buffer, which are freed when this is dropped.
pub struct Reservation {
    _held: (Permit, Hold),
    /// More than half of the buffer was in use.
    pub is_scarce: bool,
}

impl Buffer {
    pub fn new(engine: EngineHandle) -> Self {
        Self {
            engine,
            bytes: Budget::new(BUFFER_MIB << 20),
        }
    }

    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let (permit, left) = self.bytes.try_acquire(bytes)?;
        Some(Reservation {
            _held: (permit, self.engine.hold()),
            is_scarce: left < BUFFER_MIB << 19,
        })
    }
}
