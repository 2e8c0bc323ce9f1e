//! The block of memory that queues are made of.

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

pub const SEGMENT_BYTES: usize = 16 * 1024;
pub const CACHE_LINE: usize = 64;

const LAYOUT: Layout = match Layout::from_size_align(SEGMENT_BYTES, CACHE_LINE) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// Owns `SEGMENT_BYTES` of uninitialised memory that begin on a cache line.
pub struct Segment(NonNull<u8>);

// SAFETY: it is plain memory with one owner.
unsafe impl Send for Segment {}

impl Segment {
    pub fn new() -> Self {
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(LAYOUT) };
        Self(NonNull::new(start).unwrap_or_else(|| alloc::handle_alloc_error(LAYOUT)))
    }

    pub fn start(&self) -> *mut u8 {
        self.0.as_ptr()
    }

    pub fn into_raw(self) -> *mut u8 {
        ManuallyDrop::new(self).start()
    }

    /// # Safety
    /// `start` came from `into_raw`, and nobody uses that memory any more.
    pub unsafe fn from_raw(start: *mut u8) -> Self {
        // SAFETY: `into_raw` never returns null.
        Self(unsafe { NonNull::new_unchecked(start) })
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start(), LAYOUT) }
    }
}
