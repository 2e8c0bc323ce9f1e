//! Pooled memory for small values that stay on one thread.
//!
//! Blocks are cut from chunks with no header of their own, and freed blocks wait on a list per size. Chunks go back to
//! the allocator when the thread ends, unless another thread-local still holds a block then.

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

/// One value with one destructor, since the thread-locals of an ending thread are destroyed in any order.
///
/// Where thread-locals are not native, one that is used after its destructor is made anew. So a thread can have
/// several arenas in turn, and a later one can be given the blocks of an earlier one.
struct Arena {
    /// By size in words. Blocks whose size is a multiple of 16 are aligned to 16.
    free: [Cell<*mut u8>; MAX_POOLED_BYTES / WORD + 1],
    uncut: Cell<*mut u8>,
    uncut_end: Cell<*mut u8>,
    chunks: RefCell<Vec<Segment>>,
    blocks_cut: Cell<usize>,
}

thread_local! {
    static ARENA: Arena = const {
        Arena {
            free: [const { Cell::new(ptr::null_mut()) }; _],
            uncut: Cell::new(ptr::null_mut()),
            uncut_end: Cell::new(ptr::null_mut()),
            chunks: RefCell::new(Vec::new()),
            blocks_cut: Cell::new(0),
        }
    };
    /// The address of `ARENA`, or null. It has no destructor, so reading it is one load. Nothing is lost if it is reset.
    static CACHED: Cell<*const Arena> = const { Cell::new(ptr::null()) };
}

impl Arena {
    /// `visit` gets `None` if the arena's address is not cached.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn with_cached<R>(visit: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: the arena's destructor clears the address. A thread runs its destructors from the bottom of its
        // stack, so that cannot happen during this call, and the reference cannot leave `visit`.
        visit(unsafe { CACHED.get().as_ref() })
    }

    /// Caches the arena's address. Gives `None` if the thread is ending and its arena is gone.
    fn with<R>(visit: impl FnOnce(&Self) -> R) -> Option<R> {
        let cache_and_visit = |arena: &Self| {
            CACHED.set(arena);
            visit(arena)
        };
        ARENA.try_with(cache_and_visit).ok()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pop(&self, words: usize) -> Option<NonNull<u8>> {
        let first = NonNull::new(self.free[words].get())?;
        // SAFETY: a block on a free list holds the next one in its first word.
        self.free[words].set(unsafe { first.cast::<*mut u8>().read() });
        Some(first)
    }

    /// # Safety
    /// `block` is a pooled block of this thread and this size, and its owner is done with it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn push(&self, block: NonNull<u8>, words: usize) {
        let rest = self.free[words].replace(block.as_ptr());
        // SAFETY: a pooled block is at least one aligned word.
        unsafe { block.cast::<*mut u8>().write(rest) };
    }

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
            let chunk = Segment::new();
            at = chunk.start();
            self.chunks.borrow_mut().push(chunk);
            self.uncut_end.set(at.wrapping_add(SEGMENT_BYTES));
        }
        self.uncut.set(at.wrapping_add(size));
        self.blocks_cut.set(self.blocks_cut.get() + 1);
        at
    }

    /// How many of the blocks on the free lists were cut from this arena's chunks.
    fn own_free_blocks(&mut self) -> usize {
        let chunks = self.chunks.get_mut();
        chunks.sort_unstable_by_key(Segment::start);
        let (mut count, mut last_chunk) = (0, 0..0);
        for list in &self.free {
            let mut block = list.get();
            while !block.is_null() {
                // Neighbours on a list are mostly from one chunk.
                if !last_chunk.contains(&block.addr())
                    && let [.., chunk] =
                        &chunks[..chunks.partition_point(|chunk| chunk.start() <= block)]
                {
                    last_chunk = chunk.start().addr()..chunk.start().addr() + SEGMENT_BYTES;
                }
                count += usize::from(last_chunk.contains(&block.addr()));
                // SAFETY: a block on a free list holds the next one in its first word. If it is from an earlier
                // arena, it was live when that one ended, so its chunk was never freed.
                block = unsafe { block.cast::<*mut u8>().read() };
            }
        }
        count
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        CACHED.set(ptr::null());
        // A running count would not do: freeing an earlier arena's block would hide a live one.
        if self.own_free_blocks() < self.blocks_cut.get() {
            mem::forget(self.chunks.take());
        }
    }
}

/// For when the free list is empty, or the arena's address is not cached.
#[inline(never)]
fn allocate_slowly(words: usize) -> *mut u8 {
    Arena::with(|arena| arena.cut(words * WORD)).unwrap_or_else(|| {
        // The thread is ending, and there is nobody left to give this back.
        let layout = Layout::from_size_align(words * WORD, MAX_POOLED_ALIGN);
        // SAFETY: a pooled block is not empty.
        unsafe { alloc::alloc(layout.expect("a pooled block is small")) }
    })
}

/// For when the arena's address is not cached.
///
/// # Safety
/// As for `Arena::push`.
#[cold]
#[inline(never)]
unsafe fn free_slowly(block: NonNull<u8>, words: usize) {
    // SAFETY: the caller says so.
    Arena::with(|arena| unsafe { arena.push(block, words) });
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
        Arena::with_cached(|arena| arena?.pop(words))
            .map_or_else(|| allocate_slowly(words), NonNull::as_ptr)
    } else {
        // SAFETY: the size is not zero.
        unsafe { alloc::alloc(layout) }
    };
    NonNull::new(at).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// # Safety
/// `allocate` gave `start` for this layout on this thread, and nobody uses that memory any more.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn free(start: NonNull<u8>, layout: Layout) {
    if layout.size() == 0 {
        return;
    }
    if !is_pooled(layout) {
        // SAFETY: `allocate` got it from the allocator with this layout.
        return unsafe { alloc::dealloc(start.as_ptr(), layout) };
    }
    let words = layout.size().div_ceil(WORD);
    // SAFETY: the caller's promise, and the block is pooled.
    Arena::with_cached(|arena| unsafe {
        match arena {
            Some(arena) => arena.push(start, words),
            None => free_slowly(start, words),
        }
    });
}

/// Owns uninitialised memory. It is not `Send`, so it is freed on the thread that it came from.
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
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block owns this memory, and is not `Send`.
        unsafe { free(self.start, self.layout) }
    }
}

/// A `Block` for a `T`. Its size is a constant, so freeing it takes no arithmetic.
pub struct BlockOf<T>(NonNull<T>, PhantomData<*mut T>);

impl<T> BlockOf<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new() -> Self {
        Self(allocate(Layout::new::<T>()).cast(), PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fill(self, value: T) -> Pooled<T> {
        let at = ManuallyDrop::new(self).0;
        // SAFETY: the block has the layout of a `T`, and is given up to the result.
        unsafe {
            at.write(value);
            Pooled::from_raw(at)
        }
    }
}

impl<T> Drop for BlockOf<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        // SAFETY: it is made only from this thread's memory for a `T`, which it owns.
        unsafe { free(self.0.cast(), Layout::new::<T>()) }
    }
}

/// A `Box` in this thread's arena.
pub struct Pooled<T> {
    value: NonNull<T>,
    owns: PhantomData<T>,
}

impl<T> Pooled<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(value: T) -> Self {
        BlockOf::new().fill(value)
    }

    /// Allocates first, so that the compiler can build the value in its place instead of copying it there.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with(make: impl FnOnce() -> T) -> Self {
        BlockOf::new().fill(make())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn into_inner(self) -> T {
        let at = self.into_raw();
        let _block = BlockOf(at, PhantomData);
        // SAFETY: `into_raw` gave the value up, and the block is freed only after this read.
        unsafe { at.read() }
    }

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

impl<T> Deref for Pooled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we own the value.
        unsafe { self.value.as_ref() }
    }
}

impl<T> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own the value.
        unsafe { self.value.as_mut() }
    }
}

impl<T> Drop for Pooled<T> {
    #[inline]
    fn drop(&mut self) {
        let _block = BlockOf(self.value, PhantomData);
        // SAFETY: we own the value. The block is freed afterwards, also if this panics.
        unsafe { self.value.drop_in_place() }
    }
}

/// A pinned future in this thread's arena.
///
/// A suspended future may hold `&mut` references into itself, which a shared reference to it could invalidate.
/// `Layout::for_value` on a trait object would take one, so the functions here know the future's type instead.
pub struct PooledFuture {
    future: NonNull<u8>,
    vtable: &'static FutureVtable,
}

/// Both take the address of a `Pooled` future of the type that they were made for.
struct FutureVtable {
    poll: unsafe fn(NonNull<u8>, &mut Context<'_>) -> Poll<()>,
    drop: unsafe fn(NonNull<u8>),
}

impl PooledFuture {
    #[inline]
    pub fn with<F: Future<Output = ()> + 'static>(make: impl FnOnce() -> F) -> Self {
        Self {
            future: Pooled::with(make).into_raw().cast(),
            vtable: &const {
                FutureVtable {
                    poll: |future, context| {
                        // SAFETY: it is an `F` that nothing moves, and its block is reused only after its drop.
                        unsafe { Pin::new_unchecked(future.cast::<F>().as_mut()) }.poll(context)
                    },
                    // SAFETY: the pointer is from `into_raw`, and `Pooled` drops its value in place.
                    drop: |future| drop(unsafe { Pooled::<F>::from_raw(future.cast()) }),
                }
            },
        }
    }

    #[inline]
    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        // SAFETY: the vtable was made for this future, which we borrow exclusively.
        unsafe { (self.vtable.poll)(self.future, context) }
    }
}

impl Drop for PooledFuture {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the vtable was made for this future, and this is its last use.
        unsafe { (self.vtable.drop)(self.future) }
    }
}
