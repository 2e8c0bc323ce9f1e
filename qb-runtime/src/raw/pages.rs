//! Memory in pieces of some KiB, for owners that grow a piece at a time.
//!
//! The first touch of a 4 KiB page costs more than the hundred events that fit on it. An owner that has outgrown
//! `SMALL_BYTES` therefore gets its pieces from slabs of one huge page each. A slab is freed with its last piece.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

pub const CACHE_LINE: usize = 64;
const SMALL_BYTES: usize = 512 * 1024;
const SLAB_BYTES: usize = 2 * 1024 * 1024;

/// Owns what the allocator gave.
struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it only frees the memory, once; the pieces that use it are disjoint.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new(bytes: usize, align: usize) -> Arc<Self> {
        let layout = Layout::from_size_align(bytes.max(1), align).expect("a piece is small");
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(layout) };
        let start = NonNull::new(start).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        Arc::new(Self { start, layout })
    }

    fn slab() -> Arc<Self> {
        let slab = Self::new(SLAB_BYTES, SLAB_BYTES);
        #[cfg(target_os = "linux")]
        {
            use rustix::mm::{Advice, madvise};
            // SAFETY: the range is ours, and this advice does not change its contents.
            let _only_advice = unsafe {
                madvise(
                    slab.start.as_ptr().cast(),
                    SLAB_BYTES,
                    Advice::LinuxHugepage,
                )
            };
        }
        slab
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

thread_local! {
    /// The slab that this thread is cutting, and how much of it has been cut.
    static SLAB: Cell<(Weak<Allocation>, usize)> = const { Cell::new((Weak::new(), 0)) };
}

/// The allocation to cut `bytes` from, and where in it.
fn cut_from_slab(bytes: usize) -> Option<(Arc<Allocation>, usize)> {
    let cut = |current: &Cell<(Weak<Allocation>, usize)>| {
        let (slab, used) = current.take();
        let (slab, at) = slab
            .upgrade()
            .filter(|_| used + bytes <= SLAB_BYTES)
            .map_or_else(|| (Allocation::slab(), 0), |slab| (slab, used));
        current.set((Arc::downgrade(&slab), at + bytes));
        (slab, at)
    };
    SLAB.try_with(cut).ok()
}

/// Owns uninitialised memory that begins on a cache line. The line before it holds its share of the allocation.
pub struct Piece(NonNull<u8>);

// SAFETY: it is plain memory with one owner.
unsafe impl Send for Piece {}

impl Piece {
    /// `held` is how many pieces of this size the owner has already.
    pub fn new(bytes: usize, held: usize) -> Self {
        assert!(isize::try_from(bytes).is_ok(), "a piece is small");
        let whole = CACHE_LINE + bytes.next_multiple_of(CACHE_LINE);
        // A sanitizer sees an overrun only if each piece comes from the allocator.
        let wants_slab =
            !cfg!(qb_unpooled) && held.saturating_mul(bytes) >= SMALL_BYTES && whole <= SLAB_BYTES;
        let (allocation, at) = wants_slab
            .then(|| cut_from_slab(whole))
            .flatten()
            .unwrap_or_else(|| (Allocation::new(whole, CACHE_LINE), 0));
        // SAFETY: `at..at + whole` lies in the allocation, begins on a line, and was cut for nobody else.
        unsafe {
            let header = allocation.start.add(at);
            header.cast::<Arc<Allocation>>().write(allocation);
            Self(header.add(CACHE_LINE))
        }
    }

    #[inline]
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

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: `new` wrote it there. It is moved out first, because dropping it may free that very line.
        drop(unsafe { self.0.sub(CACHE_LINE).cast::<Arc<Allocation>>().read() });
    }
}

/// Asks the CPU to fetch the line at `address`, which need not be valid.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing that the program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _elsewhere = address;
}
