//! The bound on a bridge's unsent events and open asks. While there are any, a shutdown waits.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::actor::{EngineHandle, Hold};

pub const BUFFER_MIB: usize = 32;

pub struct Buffer {
    engine: EngineHandle,
    used: Mutex<(usize, Option<Hold>)>,
}

/// Bytes of the buffer, which are freed when this is dropped.
pub struct Reservation {
    buffer: Arc<Buffer>,
    bytes: usize,
    /// More than half of the buffer was in use.
    pub is_scarce: bool,
}

impl Buffer {
    pub fn new(engine: EngineHandle) -> Arc<Self> {
        Arc::new(Self {
            engine,
            used: Mutex::default(),
        })
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let (used, hold) = &mut *self.used.lock();
        if *used + bytes > BUFFER_MIB << 20 {
            return None;
        }
        *used += bytes;
        hold.get_or_insert_with(|| self.engine.hold());
        Some(Reservation {
            buffer: Arc::clone(self),
            bytes,
            is_scarce: *used > BUFFER_MIB << 19,
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (used, hold) = &mut *self.buffer.used.lock();
        *used -= self.bytes;
        if *used == 0 {
            *hold = None;
        }
    }
}
