//! The piece of memory that queues are made of.

use super::pages::Piece;

pub const SEGMENT_BYTES: usize = 16 * 1024;

/// Owns `SEGMENT_BYTES` of uninitialised memory that begin on a cache line.
pub struct Segment(Piece);

impl Segment {
    /// `held` is how many segments the owner has already.
    pub fn new(held: usize) -> Self {
        Self(Piece::new(SEGMENT_BYTES, held))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.start()
    }

    pub fn into_raw(self) -> *mut u8 {
        self.0.into_raw()
    }

    /// # Safety
    /// `start` came from `into_raw`, and nobody uses that memory any more.
    pub unsafe fn from_raw(start: *mut u8) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Piece::from_raw(start) })
    }
}
