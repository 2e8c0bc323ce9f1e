//! An array that grows through a shared reference, and whose elements never move.

use std::cell::UnsafeCell;
use std::marker::PhantomData;

use super::pages::{CACHE_LINE, Piece};

pub const CHUNK_LEN: usize = 512;

pub struct Table<T> {
    /// Each holds `CHUNK_LEN` elements.
    chunks: UnsafeCell<Vec<Piece>>,
    elements: PhantomData<UnsafeCell<T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        Self {
            chunks: UnsafeCell::default(),
            elements: PhantomData,
        }
    }
}

impl<T> Table<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: the table is not `Sync`, no borrow of the list outlasts a method, and a chunk is full and lives as
        // long as the table.
        unsafe {
            let chunk = (&*self.chunks.get()).get(index / CHUNK_LEN)?;
            Some(&*chunk.start().cast::<T>().add(index % CHUNK_LEN))
        }
    }

    pub fn len(&self) -> usize {
        // SAFETY: as in `get`.
        unsafe { &*self.chunks.get() }.len() * CHUNK_LEN
    }

    /// Adds `CHUNK_LEN` elements, each made from its index. If `element` panics, those made so far are leaked.
    pub fn grow(&self, mut element: impl FnMut(usize) -> T) {
        let first = self.len();
        let chunk = Piece::new(size_of::<[T; CHUNK_LEN]>(), first / CHUNK_LEN);
        for offset in 0..CHUNK_LEN {
            // SAFETY: the chunk has the size and the alignment for this many.
            unsafe {
                chunk
                    .start()
                    .cast::<T>()
                    .add(offset)
                    .write(element(first + offset))
            };
        }
        // The list is moved out while it grows, so that not even the allocator can meet it half changed.
        // SAFETY: as in `get`.
        let mut chunks = unsafe { self.chunks.get().replace(Vec::new()) };
        chunks.push(chunk);
        // SAFETY: as in `get`. What an allocator added meanwhile may be borrowed, so it is never freed.
        std::mem::forget(unsafe { self.chunks.get().replace(chunks) });
    }
}

impl<T> Drop for Table<T> {
    fn drop(&mut self) {
        for chunk in self.chunks.get_mut().drain(..) {
            // SAFETY: `grow` filled it.
            unsafe { chunk.start().cast::<[T; CHUNK_LEN]>().drop_in_place() };
        }
    }
}
