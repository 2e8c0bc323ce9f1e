//! One thread's queue of records, laid end to end in reused segments.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::{ControlFlow, Range};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::prefetch::{prefetch, prefetch_to_write};
use super::record::{self, Payload, Protocol, Record, WORD};
use super::segment::{CACHE_LINE, SEGMENT_BYTES, Segment};

/// First in, first out. It may be pushed to while it is being drained.
///
/// From `read` to `write` lie whole records. A null word in place of a record means "go on in the next segment".
pub struct Queue<P: Protocol> {
    /// In the last segment of `chain`; null while there is none.
    write: Cell<*mut u8>,
    /// One word short of that segment's end, which keeps room for the null word.
    limit: Cell<*mut u8>,
    /// In the first segment of `chain`; null while there is none.
    read: Cell<*mut u8>,
    draining: Cell<bool>,
    chain: RefCell<VecDeque<Segment>>,
    spare: RefCell<Vec<Segment>>,
    /// The number of the first segment of `chain`. Each queue counts in a range of its own.
    first_segment: Cell<u64>,
    protocol: PhantomData<fn(P) -> P>,
}

/// Puts `draining` back to what it was.
struct Draining<'a>(&'a Cell<bool>, bool);

impl Drop for Draining<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

// SAFETY: the pointers lead into segments that the queue owns, and routes and payloads are `Send`.
unsafe impl<P: Protocol> Send for Queue<P> {}

impl<P: Protocol> Default for Queue<P> {
    fn default() -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Self {
            write: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            read: Cell::new(ptr::null_mut()),
            draining: Cell::new(false),
            chain: RefCell::default(),
            spare: RefCell::default(),
            first_segment: Cell::new(QUEUES.fetch_add(1 << 40, Ordering::Relaxed)),
            protocol: PhantomData,
        }
    }
}

impl<P: Protocol> Queue<P> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.read.get() == self.write.get()
    }

    pub fn segments_in_use(&self) -> usize {
        self.chain.borrow().len()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push<M: Payload<P>>(&self, route: P::Route, payload: M) {
        // SAFETY: `claim` returns that many bytes, and sizes are whole words.
        unsafe { record::write(route, payload, |size| self.claim(size)) }
    }

    /// `push` as a function's last act. Nothing follows the call that grows the queue, so no register is saved for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push_in_tail_position<M: Payload<P>>(&self, route: P::Route, payload: M) {
        if self.has_room(const { record::size_in_queue::<P, M>() }) {
            self.push(route, payload);
        } else {
            self.push_out_of_line(route, payload);
        }
    }

    #[cold]
    #[inline(never)]
    fn push_out_of_line<M: Payload<P>>(&self, route: P::Route, payload: M) {
        self.push(route, payload);
    }

    pub fn push_record(&self, record: Record<'_, P>) {
        let at = self.claim(record.size_in_queue());
        // SAFETY: as in `push`.
        unsafe { record.write(at) }
    }

    /// For a queue that another thread reads: fetches the lines for the next records, so that their stores do not wait.
    #[inline]
    pub fn prefetch_for_writer(&self) {
        for line in [4, 5] {
            prefetch_to_write(self.write.get().wrapping_add(line * CACHE_LINE));
        }
    }

    /// For a queue that another thread has written.
    #[inline]
    pub fn prefetch_for_reader(&self) {
        for line in [6, 7] {
            prefetch(self.read.get().wrapping_add(line * CACHE_LINE));
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has_room(&self, size: usize) -> bool {
        self.write.get().addr() + size <= self.limit.get().addr()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn claim(&self, size: usize) -> *mut u8 {
        let mut at = self.write.get();
        if !self.has_room(size) {
            at = self.begin_segment();
        }
        self.write.set(at.wrapping_add(size));
        at
    }

    #[cold]
    #[inline(never)]
    fn begin_segment(&self) -> *mut u8 {
        // Both borrows are held across the allocations, so an allocator that pushes here panics and harms nothing.
        let (mut chain, mut spare) = (self.chain.borrow_mut(), self.spare.borrow_mut());
        let segment = spare.pop().unwrap_or_else(Segment::new);
        let start = segment.start();
        chain.push_back(segment);
        if self.write.get().is_null() {
            self.read.set(start);
        } else {
            // SAFETY: `write` never passes `limit`, which leaves this word free.
            unsafe { self.write.get().cast::<usize>().write(0) };
        }
        self.limit.set(start.wrapping_add(SEGMENT_BYTES - WORD));
        start
    }

    /// Hands up to `budget` records to `take`, and returns how many. The queue stays whole if `take` panics.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn drain(
        &self,
        budget: usize,
        mut take: impl FnMut(Record<'_, P>) -> ControlFlow<()>,
    ) -> usize {
        assert!(!self.draining.replace(true), "a queue has one reader");
        let _draining = Draining(&self.draining, false);

        let mut read = self.read.get();
        let mut left = budget;
        // A queue without a segment gets one from `take` only if `take` runs, which it cannot while `read` is null.
        while left > 0 && read != self.write.get() {
            // SAFETY: short of `write` lies a record or a null word.
            if unsafe { read.cast::<usize>().read() } == 0 {
                read = self.leave_segment();
            }
            // SAFETY: a segment is begun only to hold a record. Moving `read` past it makes this its only reading,
            // and only this loop recycles memory, between calls of `take`.
            let record = unsafe { Record::<P>::read(read) };
            read = read.wrapping_add(record.size_in_queue());
            self.read.set(read);
            left -= 1;
            if take(record).is_break() {
                break;
            }
        }
        budget - left
    }

    #[cold]
    #[inline(never)]
    fn leave_segment(&self) -> *mut u8 {
        let mut chain = self.chain.borrow_mut();
        let finished = chain.pop_front();
        self.first_segment.update(|first| first.wrapping_add(1));
        let start = chain[0].start();
        self.read.set(start);
        self.spare.borrow_mut().extend(finished);
        start
    }

    /// The numbers of the segments that are in use now.
    pub fn segments(&self) -> Range<u64> {
        let first = self.first_segment.get();
        first..first.saturating_add(self.segments_in_use() as u64)
    }

    /// Shows `visit` the unread records of the segment with this number, if the queue has it.
    pub fn peek(
        &self,
        segment: u64,
        core: &P::Core,
        mut visit: impl FnMut(P::Route, &'static P::Info),
    ) {
        // Code that this calls panics if it would take a record, peek, or begin a segment.
        let chain = self.chain.borrow_mut();
        let _draining = Draining(&self.draining, self.draining.replace(true));
        let index = usize::try_from(segment.wrapping_sub(self.first_segment.get()));
        let mut at = match index.map(|index| (index, chain.get(index))) {
            Ok((0, Some(_))) => self.read.get(),
            Ok((_, Some(segment))) => segment.start(),
            _ => return,
        };
        // SAFETY: short of `write` lies a record or a null word, and the borrow keeps the segment from being reused.
        while at != self.write.get() && unsafe { at.cast::<usize>().read() } != 0 {
            // SAFETY: as above, and a reader that this call has interrupted has moved `read` past its record.
            at = unsafe { record::peek::<P>(at, core, &mut visit) };
        }
    }

    /// Shows `visit` the hints of the next `limit` records, or of fewer at the end of a segment. Returns how many records those are.
    #[inline]
    pub fn hints(&self, limit: usize, visit: impl FnMut(P::Route, u32)) -> usize {
        // As in `peek`.
        let _chain = self.chain.borrow_mut();
        let _draining = Draining(&self.draining, self.draining.replace(true));
        // SAFETY: from `read` lie records, up to `write` or a null word, and the borrow keeps them there.
        unsafe { record::hints::<P>(self.read.get(), self.write.get(), limit, visit) }
    }

    pub fn spare_segments(&self) -> usize {
        self.spare.borrow().len()
    }

    /// Frees the spare segments beyond `keep`.
    pub fn trim(&self, keep: usize) {
        self.spare.borrow_mut().truncate(keep);
    }
}

impl<P: Protocol> Drop for Queue<P> {
    fn drop(&mut self) {
        self.drain(usize::MAX, |_dropped| ControlFlow::Continue(()));
    }
}
