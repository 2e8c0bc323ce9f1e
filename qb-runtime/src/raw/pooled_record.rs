//! Records that wait, each in pooled memory of its own, and lists of them.
//!
//! Each block holds a link to the next and then its record, so a list needs no memory of its own.

use std::alloc::Layout;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use super::arena::Block;
use super::prefetch::prefetch;
use super::record::{Payload, Protocol, Record, WORD, asker_at};

/// The start of a record's block, if there is one.
type Link = Option<NonNull<u8>>;

/// It stays on the thread that made it.
pub struct PooledRecord<P: Protocol> {
    start: NonNull<u8>,
    protocol: PhantomData<fn(P) -> P>,
}

#[inline]
fn layout_for<P: Protocol>(record: &Record<'_, P>) -> Layout {
    // SAFETY: a word is a power of two, and a record is smaller than a segment.
    unsafe { Layout::from_size_align_unchecked(WORD + record.size_in_queue(), WORD) }
}

impl<P: Protocol> Record<'_, P> {
    #[inline]
    pub fn into_pooled(self) -> PooledRecord<P> {
        let start = Block::new(layout_for(&self)).into_raw();
        // SAFETY: after the link, the block has this record's size and begins on a word.
        unsafe { self.write(start.as_ptr().add(WORD)) };
        PooledRecord {
            start,
            protocol: PhantomData,
        }
    }
}

impl<P: Protocol> PooledRecord<P> {
    pub fn new<M: Payload<P>>(route: P::Route, payload: M) -> Self {
        Record::new(route, payload, &mut MaybeUninit::uninit()).into_pooled()
    }

    pub fn info(&self) -> &'static P::Info {
        // SAFETY: the block holds a record, and this view of it is not dropped.
        ManuallyDrop::new(unsafe { Record::<P>::read(self.start.as_ptr().add(WORD)) }).info()
    }

    pub fn asker(&mut self) -> P::Asker {
        // SAFETY: the block holds a record, and is borrowed exclusively.
        unsafe { asker_at::<P>(self.start.as_ptr().add(WORD)) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open<R>(self, take: impl FnOnce(Record<'_, P>) -> R) -> R {
        let start = ManuallyDrop::new(self).start;
        // SAFETY: the record is not dropped, so this is the record's only reading.
        let record = unsafe { Record::read(start.as_ptr().add(WORD)) };
        // SAFETY: `into_pooled` gave the block up with this layout. It outlives `take`.
        let _block = unsafe { Block::from_raw(start, layout_for(&record)) };
        take(record)
    }

    /// # Safety
    /// `start` is that of a record, and the result is not dropped or opened while anything else owns that record.
    #[inline]
    unsafe fn at(start: NonNull<u8>) -> Self {
        Self {
            start,
            protocol: PhantomData,
        }
    }
}

impl<P: Protocol> Drop for PooledRecord<P> {
    fn drop(&mut self) {
        // SAFETY: `self` is not used again.
        unsafe { Self::at(self.start) }.open(|record| drop(record));
    }
}

/// First in, first out. No method but `drop` runs code that is not ours, so it needs no borrow flag.
pub struct RecordList<P: Protocol> {
    /// Each record's link leads to the next, and that of the last is `None`.
    first: Cell<Link>,
    last: Cell<Link>,
    len: Cell<usize>,
    protocol: PhantomData<fn(P) -> P>,
}

impl<P: Protocol> Default for RecordList<P> {
    fn default() -> Self {
        Self {
            first: Cell::new(None),
            last: Cell::new(None),
            len: Cell::new(0),
            protocol: PhantomData,
        }
    }
}

impl<P: Protocol> RecordList<P> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len.get()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.get().is_none()
    }

    #[inline]
    pub fn push_back(&self, pooled_record: PooledRecord<P>) {
        let start = ManuallyDrop::new(pooled_record).start;
        // SAFETY: the list owns both blocks, and the first word of each is its link.
        unsafe {
            start.cast::<Link>().write(None);
            match self.last.replace(Some(start)) {
                Some(last) => last.cast::<Link>().write(Some(start)),
                None => self.first.set(Some(start)),
            }
        }
        self.len.set(self.len.get() + 1);
    }

    #[inline]
    pub fn pop_front(&self) -> Option<PooledRecord<P>> {
        let start = self.first.get()?;
        // SAFETY: `push_back` wrote the link.
        let next = unsafe { start.cast::<Link>().read() };
        self.first.set(next);
        if next.is_none() {
            self.last.set(None);
        }
        self.len.set(self.len.get() - 1);
        // SAFETY: the list no longer has it.
        Some(unsafe { PooledRecord::at(start) })
    }

    /// Says that the first record will be opened soon. It may have waited long enough to leave the cache.
    #[inline]
    pub fn prefetch_front(&self) {
        if let Some(first) = self.first.get() {
            // A small one can span two lines.
            prefetch(first.as_ptr());
            prefetch(first.as_ptr().wrapping_add(5 * WORD));
        }
    }

    /// Moves everything out, into a list of its own.
    pub fn take(&self) -> Self {
        Self {
            first: Cell::new(self.first.take()),
            last: Cell::new(self.last.take()),
            len: Cell::new(self.len.take()),
            protocol: PhantomData,
        }
    }

    /// Puts all of `earlier` in front.
    pub fn prepend(&self, earlier: Self) {
        let Some(last) = earlier.last.take() else {
            return;
        };
        let rest = self.first.replace(earlier.first.take());
        // SAFETY: this list now owns the block, and its first word is its link.
        unsafe { last.cast::<Link>().write(rest) };
        self.last.set(self.last.get().or(Some(last)));
        self.len.set(self.len.get() + earlier.len());
    }
}

impl<P: Protocol> FromIterator<PooledRecord<P>> for RecordList<P> {
    fn from_iter<I: IntoIterator<Item = PooledRecord<P>>>(records: I) -> Self {
        let list = Self::default();
        for record in records {
            list.push_back(record);
        }
        list
    }
}

impl<P: Protocol> Drop for RecordList<P> {
    fn drop(&mut self) {
        while self.pop_front().is_some() {}
    }
}
