//! Bytes that wait, for the codec or for the system.

use bytes::BytesMut;

/// A buffer that has held more than this is freed when it empties.
const KEPT_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Buffer {
    pub bytes: BytesMut,
    /// `capacity` does not count the part of the allocation that has been consumed.
    is_large: bool,
}

impl Buffer {
    pub fn note_size(&mut self) {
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
