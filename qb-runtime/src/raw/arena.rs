//! Pooled memory for small values that stay on one thread.
//!
//! Blocks are cut from chunks with no header of their own, and freed blocks wait on a list per size. Chunks go back to
//! the allocator when the thread ends.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll};

use super::record::WORD;
use super::segment::{SEGMENT_BYTES, Segment};

const MAX_POOLED_BYTES: usize = 2048;
const MAX_POOLED_ALIGN: usize = 16;

/// It has no destructor, so it can be reached at any time and at no cost.
struct Arena {
    /// By size in words. Blocks whose size is a multiple of 16 are aligned to 16.
    free: [Cell<*mut u8>; MAX_POOLED_BYTES / WORD + 1],
    uncut: Cell<*mut u8>,
    uncut_end: Cell<*mut u8>,
    live_blocks: Cell<usize>,
}

struct Chunks(RefCell<Vec<Segment>>);

thread_local! {
    static ARENA: Arena = const {
        Arena {
            free: [const { Cell::new(ptr::null_mut()) }; _],
            uncut: Cell::new(ptr::null_mut()),
            uncut_end: Cell::new(ptr::null_mut()),
            live_blocks: Cell::new(0),
        }
    };
    static CHUNKS: Chunks = const { Chunks(RefCell::new(Vec::new())) };
}

impl Drop for Chunks {
    fn drop(&mut self) {
        Arena::with(|arena| {
            if arena.live_blocks.get() > 0 {
                // Another thread-local still holds a block.
                mem::forget(self.0.take());
            } else {
                arena
                    .free
                    .iter()
                    .chain([&arena.uncut, &arena.uncut_end])
                    .for_each(|list| list.set(ptr::null_mut()));
            }
        });
    }
}

impl Arena {
    /// `LocalKey::with` is inlined only round a closure that does next to nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn with<R>(visit: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: without a destructor it lasts as long as its thread, and the reference cannot leave `visit`.
        visit(unsafe { &*ARENA.with(ptr::from_ref) })
    }

    #[inline(never)]
    fn cut(&self, size: usize) -> *mut u8 {
        let align = if size.is_multiple_of(MAX_POOLED_ALIGN) {
            MAX_POOLED_ALIGN
        } else {
            WORD
        };
        let mut at = self
            .uncut
            .get()
            .map_addr(|address| address.next_multiple_of(align));
        if at.addr() + size > self.uncut_end.get().addr() {
            let chunk = ManuallyDrop::new(Segment::new());
            at = chunk.start();
            // While the thread is ending there is nobody left to free the chunk.
            let _kept = CHUNKS
                .try_with(|chunks| chunks.0.borrow_mut().push(ManuallyDrop::into_inner(chunk)));
            self.uncut_end.set(at.wrapping_add(SEGMENT_BYTES));
        }
        self.uncut.set(at.wrapping_add(size));
        at
    }
}

#[inline]
fn is_pooled(layout: Layout) -> bool {
    // A sanitizer sees a use after free only if each block comes from the allocator.
    !cfg!(qb_unpooled) && layout.size() <= MAX_POOLED_BYTES && layout.align() <= MAX_POOLED_ALIGN
}

/// `layout.size()` is a multiple of its alignment.
#[cfg_attr(not(debug_assertions), inline(always))]
fn allocate(layout: Layout) -> NonNull<u8> {
    let at = if layout.size() == 0 {
        ptr::without_provenance_mut(layout.align())
    } else if is_pooled(layout) {
        let words = layout.size().div_ceil(WORD);
        Arena::with(|arena| {
            arena.live_blocks.set(arena.live_blocks.get() + 1);
            let first = arena.free[words].get();
            if first.is_null() {
                return arena.cut(words * WORD);
            }
            // SAFETY: a block on a free list holds the next one in its first word.
            arena.free[words].set(unsafe { first.cast::<*mut u8>().read() });
            first
        })
    } else {
        // SAFETY: the size is not zero.
        unsafe { alloc::alloc(layout) }
    };
    NonNull::new(at).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// Owns uninitialised memory. It is not `Send`, so it returns to the arena that it came from.
pub struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

impl Block {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(layout: Layout) -> Self {
        let layout = layout.pad_to_align();
        Self {
            start: allocate(layout),
            layout,
        }
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    #[inline]
    pub(super) fn into_raw(self) -> NonNull<u8> {
        ManuallyDrop::new(self).start
    }

    /// # Safety
    /// `start` came from `into_raw` on this thread, of a block that was made with `layout`, and is used once.
    #[inline]
    pub(super) unsafe fn from_raw(start: NonNull<u8>, layout: Layout) -> Self {
        Self {
            start,
            layout: layout.pad_to_align(),
        }
    }
}

impl Drop for Block {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        if self.layout.size() == 0 {
            return;
        }
        if !is_pooled(self.layout) {
            // SAFETY: `allocate` got it from the allocator with this layout.
            return unsafe { alloc::dealloc(self.start(), self.layout) };
        }
        Arena::with(|arena| {
            let rest = arena.free[self.layout.size().div_ceil(WORD)].replace(self.start());
            // SAFETY: a pooled block is at least one aligned word, and its owner is done with it.
            unsafe { self.start.cast::<*mut u8>().write(rest) };
            arena.live_blocks.set(arena.live_blocks.get() - 1);
        });
    }
}

/// A `Box` in this thread's arena.
pub struct Pooled<T: ?Sized> {
    value: NonNull<T>,
    owns: PhantomData<T>,
}

impl<T> Pooled<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(value: T) -> Self {
        Self::with(|| value)
    }

    /// Allocates first, so that the compiler can build the value in its place instead of copying it there.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with(make: impl FnOnce() -> T) -> Self {
        let block = Block::new(Layout::new::<T>());
        // SAFETY: the block is new and has the layout of a `T`. If `make` panics, it is freed.
        unsafe { block.start.cast::<T>().write(make()) };
        Self {
            value: block.into_raw().cast(),
            owns: PhantomData,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn into_inner(self) -> T {
        let at = self.into_raw();
        let _block = Block {
            start: at.cast(),
            layout: Layout::new::<T>(),
        };
        // SAFETY: `into_raw` gave the value up, and the block is freed only after this read.
        unsafe { at.read() }
    }
}

impl<T: ?Sized> Pooled<T> {
    #[inline]
    pub(super) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).value
    }

    /// # Safety
    /// `value` came from `into_raw` on this thread, and is used once.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self {
            value,
            owns: PhantomData,
        }
    }
}

impl<T: ?Sized> Deref for Pooled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we own the value.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own the value.
        unsafe { self.value.as_mut() }
    }
}

impl<T: ?Sized> Drop for Pooled<T> {
    #[inline]
    fn drop(&mut self) {
        let _block = Block {
            start: self.value.cast(),
            layout: Layout::for_value::<T>(self),
        };
        // SAFETY: we own the value. The block is freed afterwards, also if this panics.
        unsafe { self.value.drop_in_place() }
    }
}

/// A pinned future in this thread's arena.
pub struct PooledFuture(Pooled<dyn Future<Output = ()>>);

impl PooledFuture {
    #[inline]
    pub fn with<F: Future<Output = ()> + 'static>(make: impl FnOnce() -> F) -> Self {
        // SAFETY: the pointer is straight from `into_raw`.
        Self(unsafe { Pooled::<dyn Future<Output = ()>>::from_raw(Pooled::with(make).into_raw()) })
    }

    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        // SAFETY: nothing moves the future out, and its block is reused only after it was dropped in place.
        unsafe { Pin::new_unchecked(&mut *self.0) }.poll(context)
    }
}
