//! An array that grows through a shared reference, and whose elements never move.

use std::cell::UnsafeCell;
use std::ptr::NonNull;

pub const CHUNK_LEN: usize = 512;

pub struct Table<T> {
    /// Leaked boxes, freed on drop.
    chunks: UnsafeCell<Vec<NonNull<[T; CHUNK_LEN]>>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            chunks: UnsafeCell::default(),
        }
    }
}

impl<T> Table<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: the table is not `Sync`, no borrow of the list outlasts a method, and a chunk lives as long as the table.
        unsafe {
            (&*self.chunks.get())
                .get(index / CHUNK_LEN)
                .map(|chunk| &chunk.as_ref()[index % CHUNK_LEN])
        }
    }

    pub fn len(&self) -> usize {
        // SAFETY: as in `get`.
        unsafe { &*self.chunks.get() }.len() * CHUNK_LEN
    }

    /// Adds `CHUNK_LEN` elements, each made from its index.
    pub fn grow(&self, element: impl FnMut(usize) -> T) {
        let first = self.len();
        let chunk: Box<[T]> = (first..first + CHUNK_LEN).map(element).collect();
        // The list is moved out while it grows, so that not even the allocator can meet it half changed.
        // SAFETY: as in `get`.
        let mut chunks = unsafe { self.chunks.get().replace(Vec::new()) };
        chunks.push(NonNull::from(Box::leak(chunk)).cast());
        // SAFETY: as in `get`. What an allocator added meanwhile may be borrowed, and is only pointers, so it leaks.
        drop(unsafe { self.chunks.get().replace(chunks) });
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        for chunk in self.chunks.get_mut().drain(..) {
            // SAFETY: `grow` leaked a box of exactly this many elements.
            drop(unsafe { Box::from_raw(chunk.as_ptr()) });
        }
    }
}
