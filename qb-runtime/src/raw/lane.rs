//! An unbounded queue of records from one thread to one other, written and read in place.
//!
//! Records go in batches. A batch begins on a cache line with a *stamp*: a word that is null until the batch is
//! published, and then holds the batch's end. A small batch and the news of it thus cross in a single line. A stamp
//! whose lowest bit is set holds the next segment instead.
//!
//! A consumer that finds its lane silent puts it to sleep and forgets it. The `publish` that ends the silence gets a
//! new [`Consumer`], and must take it to the reading thread.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;

use super::record::{self, Payload, Protocol, Record, WORD};
use super::segment::{CACHE_LINE, SEGMENT_BYTES, Segment};
use super::sync::{Arc, AtomicPtr, AtomicUsize, Ordering, shadow};

/// Unless the batch is extended.
const MAX_BATCH_BYTES: usize = 4096;
const MAX_SPARE_SEGMENTS: usize = 64;
const NEXT_SEGMENT: usize = 1;
const ASLEEP: usize = 1;
const ONE_BATCH: usize = 2;

struct Lane<P: Protocol> {
    /// `ONE_BATCH` for each batch published, plus `ASLEEP` while no `Consumer` exists.
    /// Setting `ASLEEP` releases `cursor`, and clearing it acquires `cursor`.
    state: CachePadded<AtomicUsize>,
    /// Belongs to the `Consumer`.
    cursor: CachePadded<UnsafeCell<Cursor>>,
    /// Segments on their way back, linked through their first words. The consumer pushes; the producer takes all.
    returned: AtomicPtr<u8>,
    spare_count: AtomicUsize,
    in_use_count: AtomicUsize,
    /// No other lane has the same.
    number: u64,
    protocol: PhantomData<fn(P) -> P>,
}

// SAFETY: routes and payloads are `Send`, and `cursor` has one user at a time, as `state` says.
unsafe impl<P: Protocol> Send for Lane<P> {}
// SAFETY: as above.
unsafe impl<P: Protocol> Sync for Lane<P> {}

/// `read..batch_end` are records of a published batch. The next stamp is on the first line at or after `batch_end`.
struct Cursor {
    segment: *mut u8,
    read: *mut u8,
    batch_end: *mut u8,
    /// How many batches have been begun. It never wraps.
    begun: u64,
}

impl Cursor {
    /// `begun`, as `Lane::state` counts.
    #[inline]
    fn batches(&self) -> usize {
        (self.begun as usize).wrapping_mul(ONE_BATCH)
    }
}

/// How far a walk over one lane's unread records has come.
pub struct LaneMark {
    lane: u64,
    /// The walk has seen this many batches, the last of which ends at `batch_end`. `None` before its first step.
    seen: Option<u64>,
    batch_end: *mut u8,
    /// It stops after this many.
    last: u64,
}

// SAFETY: only the consumer of that lane uses the pointer, once it has checked that it still leads into the lane.
unsafe impl Send for LaneMark {}

fn next_line(at: *mut u8) -> *mut u8 {
    at.map_addr(|address| address.next_multiple_of(CACHE_LINE))
}

/// # Safety
/// `line` is the line of a live segment on which the next or the open batch begins.
unsafe fn stamp<'a>(line: *mut u8) -> &'a AtomicPtr<u8> {
    // SAFETY: the word is aligned, was zeroed before the segment was shared, and is only used as a stamp.
    unsafe { shadow::atomic_at(line) }
}

fn zeroed(segment: Segment) -> *mut u8 {
    let start = segment.into_raw();
    // SAFETY: this is the whole of a segment that we own.
    unsafe { start.write_bytes(0, SEGMENT_BYTES) };
    shadow::zeroed(start, SEGMENT_BYTES);
    start
}

/// # Safety
/// `list` is null, or heads segments linked through their first words, and the caller owns them.
unsafe fn pop_segment(list: &Cell<*mut u8>) -> Option<Segment> {
    let first = list.get();
    // SAFETY: the caller's promise.
    (!first.is_null()).then(|| unsafe {
        shadow::read(first, WORD);
        list.set(first.cast::<*mut u8>().read());
        Segment::from_raw(first)
    })
}

/// The writing end.
pub struct Producer<P: Protocol> {
    write: Cell<*mut u8>,
    /// The end of the room in the open batch; null while none is open.
    limit: Cell<*mut u8>,
    /// The line on which the open batch began, or the next will.
    batch: Cell<*mut u8>,
    /// The segment's last line, which is kept for the stamp that leads on.
    last_line: Cell<*mut u8>,
    batches: Cell<usize>,
    spare: Cell<*mut u8>,
    lane: Arc<Lane<P>>,
}

// SAFETY: the pointers lead into memory that only the producer writes, wherever it is.
unsafe impl<P: Protocol> Send for Producer<P> {}

impl<P: Protocol> Default for Producer<P> {
    /// A new lane, asleep.
    fn default() -> Self {
        static LANES: AtomicU64 = AtomicU64::new(0);
        let start = zeroed(Segment::new());
        let cursor = Cursor {
            segment: start,
            read: start,
            batch_end: start,
            begun: 0,
        };
        Self {
            write: Cell::new(start),
            limit: Cell::new(ptr::null_mut()),
            batch: Cell::new(start),
            last_line: Cell::new(start.wrapping_add(SEGMENT_BYTES - CACHE_LINE)),
            batches: Cell::new(0),
            spare: Cell::new(ptr::null_mut()),
            lane: Arc::new(Lane {
                state: AtomicUsize::new(ASLEEP).into(),
                cursor: UnsafeCell::new(cursor).into(),
                returned: AtomicPtr::new(ptr::null_mut()),
                spare_count: AtomicUsize::new(0),
                in_use_count: AtomicUsize::new(1),
                number: LANES.fetch_add(1, Ordering::Relaxed),
                protocol: PhantomData,
            }),
        }
    }
}

impl<P: Protocol> Producer<P> {
    #[inline]
    pub fn has_room(&self, size: usize) -> bool {
        self.write.get().addr() + size <= self.limit.get().addr()
    }

    #[inline]
    pub fn has_open_batch(&self) -> bool {
        !self.limit.get().is_null()
    }

    pub fn segments_in_use(&self) -> usize {
        self.lane.in_use_count.load(Ordering::Relaxed)
    }

    /// Opens a batch with room for at least `size` bytes. The one before it must have been published.
    #[inline]
    pub fn open_batch(&self, size: usize) {
        assert!(size <= MAX_BATCH_BYTES - WORD);
        if self.batch.get().addr() + WORD + size > self.last_line.get().addr() {
            self.begin_segment();
        }
        assert!(!self.has_open_batch());
        let batch = self.batch.get();
        self.write.set(batch.wrapping_add(WORD));
        self.limit.set(
            batch
                .wrapping_add(MAX_BATCH_BYTES)
                .min(self.last_line.get()),
        );
    }

    /// Gives the open batch the rest of its segment.
    #[inline]
    pub fn extend_batch(&self) {
        assert!(self.has_open_batch());
        self.limit.set(self.last_line.get());
    }

    #[cold]
    fn begin_segment(&self) {
        if self.spare.get().is_null() {
            self.spare
                .set(self.lane.returned.swap(ptr::null_mut(), Ordering::Acquire));
        }
        // SAFETY: the swap made that list ours.
        let spare = unsafe { pop_segment(&self.spare) };
        if spare.is_some() {
            self.lane.spare_count.fetch_sub(1, Ordering::Relaxed);
        }
        let start = zeroed(spare.unwrap_or_else(Segment::new));
        assert!(!self.has_open_batch());
        self.lane.in_use_count.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the consumer cannot leave this segment before it sees this store.
        let link = unsafe { stamp(self.batch.replace(start)) };
        link.store(
            start.map_addr(|address| address | NEXT_SEGMENT),
            Ordering::Release,
        );
        self.last_line
            .set(start.wrapping_add(SEGMENT_BYTES - CACHE_LINE));
    }

    /// Panics unless the open batch has room.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn push<M: Payload<P>>(&self, route: P::Route, payload: M) {
        // SAFETY: `claim` returns that many bytes, and sizes are whole words.
        unsafe { record::write(route, payload, |size| self.claim(size)) }
    }

    /// Panics unless the open batch has room.
    pub fn push_record(&self, record: Record<'_, P>) {
        let at = self.claim(record.size_in_queue());
        // SAFETY: as in `push`.
        unsafe { record.write(at) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn claim(&self, size: usize) -> *mut u8 {
        assert!(self.has_room(size));
        shadow::written(self.write.get(), size);
        self.write.replace(self.write.get().wrapping_add(size))
    }

    /// Publishes the open batch, if any. Returns the reading end if the lane was asleep.
    #[inline]
    #[must_use]
    pub fn publish(&self) -> Option<Consumer<P>> {
        if self.limit.replace(ptr::null_mut()).is_null() {
            return None;
        }
        let end = self.write.get();
        // SAFETY: the consumer cannot leave this segment before it sees a later stamp.
        unsafe { stamp(self.batch.replace(next_line(end))) }.store(end, Ordering::Release);
        self.batches.set(self.batches.get().wrapping_add(ONE_BATCH));
        let before = self.lane.state.swap(self.batches.get(), Ordering::AcqRel);
        (before & ASLEEP != 0).then(|| Consumer {
            lane: self.lane.clone(),
        })
    }
}

impl<P: Protocol> Drop for Producer<P> {
    fn drop(&mut self) {
        drop(self.publish());
        // SAFETY: the list is ours.
        while unsafe { pop_segment(&self.spare) }.is_some() {}
    }
}

/// The reading end. A lane has at most one.
pub struct Consumer<P: Protocol> {
    lane: Arc<Lane<P>>,
}

impl<P: Protocol> Consumer<P> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cursor(&self) -> &Cursor {
        shadow::read(self.lane.cursor.get().cast(), WORD);
        // SAFETY: the cursor is the consumer's, and only `&mut self` changes it.
        unsafe { &*self.lane.cursor.get() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_ready(&self) -> bool {
        let cursor = self.cursor();
        // SAFETY: that line is where the next batch begins, in the segment that the cursor keeps alive.
        cursor.read != cursor.batch_end
            || !unsafe { stamp(next_line(cursor.batch_end)) }
                .load(Ordering::Relaxed)
                .is_null()
    }

    /// Hands `take` up to `budget` records of one batch, and returns how many. The lane stays whole if `take` panics.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn drain_batch(&mut self, budget: usize, take: impl FnMut(Record<'_, P>)) -> usize {
        // SAFETY: this is the only consumer, and it is borrowed exclusively.
        unsafe { self.lane.drain_batch(budget, take) }
    }

    /// Shows `visit` the hints of the records that `drain_batch` would give with this budget.
    #[inline]
    pub fn hints(&mut self, budget: usize, visit: impl FnMut(P::Route, u32)) -> usize {
        // Moves on to the next batch, if this one is used up.
        self.drain_batch(0, |_| ());
        let cursor = self.cursor();
        // SAFETY: a stamp published these records, which are the consumer's, and that is borrowed exclusively.
        unsafe { record::hints::<P>(cursor.read, cursor.batch_end, budget, visit) }
    }

    /// Begins a walk over the records that are published now.
    pub fn mark(&self) -> LaneMark {
        let cursor = self.cursor();
        let published = self.lane.state.load(Ordering::Relaxed);
        // A batch can be begun before it is counted as published.
        let ahead = (published.wrapping_sub(cursor.batches()) as isize).max(0) as usize / ONE_BATCH;
        LaneMark {
            lane: self.lane.number,
            seen: None,
            batch_end: ptr::null_mut(),
            last: cursor.begun + ahead as u64,
        }
    }

    /// Shows `visit` the walk's next batch. Returns `false` if there is none, or if the mark is another lane's.
    pub fn peek(
        &mut self,
        mark: &mut LaneMark,
        core: &P::Core,
        mut visit: impl FnMut(P::Route, &'static P::Info),
    ) -> bool {
        let cursor = self.cursor();
        if mark.lane != self.lane.number {
            return false;
        }
        let (batch, mut read, end) = match mark.seen {
            Some(seen) if seen >= cursor.begun => {
                // A cursor that has begun the same batch may have left its segment since.
                let is_ahead = seen > cursor.begun;
                let mut line = next_line(if is_ahead {
                    mark.batch_end
                } else {
                    cursor.batch_end
                });
                loop {
                    // SAFETY: the next batch begins on that line, in the cursor's segment or one that it has yet to reach.
                    let news = unsafe { stamp(line) }.load(Ordering::Acquire);
                    if news.is_null() {
                        return false;
                    } else if news.addr() & NEXT_SEGMENT == 0 {
                        break (seen + 1, line.wrapping_add(WORD), news);
                    }
                    line = news.map_addr(|address| address & !NEXT_SEGMENT);
                }
            }
            _ => (cursor.begun, cursor.read, cursor.batch_end),
        };
        if batch > mark.last {
            return false;
        }
        while read != end {
            // SAFETY: a stamp published these records, which are the consumer's, and that is borrowed exclusively.
            read = unsafe { record::peek::<P>(read, core, &mut visit) };
        }
        (mark.seen, mark.batch_end) = (Some(batch), end);
        true
    }

    /// Gives the lane up until its next batch. Fails if something was published and not read.
    pub fn sleep(self) -> Result<(), Self> {
        let cursor = self.cursor();
        let (read, batch_end, batches) = (cursor.read, cursor.batch_end, cursor.batches());
        let state = &self.lane.state;
        if read == batch_end
            && state
                .compare_exchange(
                    batches,
                    batches | ASLEEP,
                    Ordering::Release,
                    Ordering::Relaxed,
                )
                .is_ok()
        {
            Ok(())
        } else {
            Err(self)
        }
    }
}

impl<P: Protocol> Lane<P> {
    /// # Safety
    /// Nobody else uses the cursor during the call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn drain_batch(&self, budget: usize, mut take: impl FnMut(Record<'_, P>)) -> usize {
        shadow::written(self.cursor.get().cast(), WORD);
        // SAFETY: the caller's promise.
        let cursor = unsafe { &mut *self.cursor.get() };
        while cursor.read == cursor.batch_end {
            let line = next_line(cursor.batch_end);
            // SAFETY: that line is where the next batch begins, in the segment that the cursor keeps alive.
            let news = unsafe { stamp(line) }.load(Ordering::Acquire);
            if news.is_null() {
                return 0;
            } else if news.addr() & NEXT_SEGMENT == 0 {
                (cursor.read, cursor.batch_end) = (line.wrapping_add(WORD), news);
                cursor.begun += 1;
            } else {
                let start = news.map_addr(|address| address & !NEXT_SEGMENT);
                // SAFETY: that stamp was the producer's last use of the segment, and every record in it has been taken.
                self.give_back(unsafe { Segment::from_raw(cursor.segment) });
                (cursor.segment, cursor.read, cursor.batch_end) = (start, start, start);
            }
        }
        let (mut read, end) = (cursor.read, cursor.batch_end);
        let mut left = budget;
        while left > 0 && read != end {
            // SAFETY: the stamp published these records. Moving the cursor past one makes this its only reading.
            let record = unsafe { Record::<P>::read(read) };
            shadow::read(read, record.size_in_queue());
            read = read.wrapping_add(record.size_in_queue());
            cursor.read = read;
            left -= 1;
            take(record);
        }
        budget - left
    }

    #[cold]
    fn give_back(&self, segment: Segment) {
        self.in_use_count.fetch_sub(1, Ordering::Relaxed);
        if self.spare_count.load(Ordering::Relaxed) >= MAX_SPARE_SEGMENTS {
            return;
        }
        self.spare_count.fetch_add(1, Ordering::Relaxed);
        let start = segment.into_raw();
        let _pushed = self
            .returned
            .fetch_update(Ordering::Release, Ordering::Relaxed, |rest| {
                shadow::written(start, WORD);
                // SAFETY: the segment is ours until the update succeeds.
                unsafe { start.cast::<*mut u8>().write(rest) };
                Some(start)
            });
    }
}

impl<P: Protocol> Drop for Lane<P> {
    fn drop(&mut self) {
        // SAFETY: both ends are gone, so the cursor, its segment and the returned list are ours.
        unsafe {
            let published = self.state.load(Ordering::Relaxed) & !ASLEEP;
            // Goes by the count of batches, since an empty batch also drains as nothing.
            while self.drain_batch(usize::MAX, |_dropped| ()) > 0
                || (*self.cursor.get()).batches() != published
            {}
            drop(Segment::from_raw((*self.cursor.get()).segment));
            let returned = Cell::new(self.returned.load(Ordering::Relaxed));
            while pop_segment(&returned).is_some() {}
        }
    }
}
