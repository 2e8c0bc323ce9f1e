//! A message of any type as bytes: a pointer to its functions, its route, and then the value.
//!
//! The value is always moved out before it is used, so it is stored without regard to its alignment.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr;

/// Larger values are boxed.
const MAX_INLINE_BYTES: usize = 1024;
pub const WORD: usize = 8;

/// The types that the layer above passes through a record.
pub trait Protocol: Sized + 'static {
    type Route: Copy + Send;
    type Info: Sync;
    type Core;
    type Slot;
    type Rejection;
    type Asker: Default;
}

/// A value that can travel as a record. It ends in `deliver`, in `refuse`, or by being dropped.
pub trait Payload<P: Protocol>: Send + Sized + 'static {
    const INFO: &'static P::Info;
    /// For a payload that its target passes on: where to, if it came now. Only a walk over unread records asks.
    const NEXT_ROUTE: Option<NextRoute<P, Self>> = None;
    /// For a payload whose target looks something up: a number by which it can fetch that ahead of the delivery.
    const HINT: Option<fn(&Self) -> u32> = None;
    /// For a request: who waits for its answer.
    const ASKER: Option<fn(&mut Self) -> P::Asker> = None;
    fn deliver(self, route: P::Route, core: &P::Core, slot: &P::Slot);
    fn reject(self, route: P::Route, why: &P::Rejection);
}

pub type NextRoute<P, M> =
    fn(&M, <P as Protocol>::Route, &<P as Protocol>::Core) -> <P as Protocol>::Route;

type StoredNextRoute<P> =
    unsafe fn(*mut u8, <P as Protocol>::Route, &<P as Protocol>::Core) -> <P as Protocol>::Route;

/// The functions of one payload type. Each takes the address of the stored value, and all but the last two move it out.
struct RecordVTable<P: Protocol> {
    size_in_queue: usize,
    stored_bytes: usize,
    info: &'static P::Info,
    deliver: unsafe fn(*const u8, P::Route, &P::Core, &P::Slot),
    reject: unsafe fn(*const u8, P::Route, &P::Rejection),
    discard: unsafe fn(*const u8),
    next_route: Option<StoredNextRoute<P>>,
    hint: Option<unsafe fn(*mut u8) -> u32>,
    asker: Option<unsafe fn(*mut u8) -> P::Asker>,
}

/// The table's address comes first, so the first word of a record is never zero.
#[repr(C)]
struct Header<P: Protocol> {
    vtable: &'static RecordVTable<P>,
    route: P::Route,
}

pub const fn is_inline<M>() -> bool {
    size_of::<M>() <= MAX_INLINE_BYTES
}

const fn stored_bytes<M>() -> usize {
    if is_inline::<M>() {
        size_of::<M>()
    } else {
        size_of::<Box<M>>()
    }
}

/// The bytes that a record of `M` takes: whole words, and under an eighth of a segment.
pub const fn size_in_queue<P: Protocol, M>() -> usize {
    assert!(align_of::<Header<P>>() <= WORD && size_of::<Header<P>>() <= 64);
    (size_of::<Header<P>>() + stored_bytes::<M>()).next_multiple_of(WORD)
}

/// # Safety
/// `stored` holds the stored form of an `M`, and it is not used again.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn load<M>(stored: *const u8) -> M {
    /// Reading this costs a debug build less than `read_unaligned` does.
    #[repr(C, packed)]
    struct Unaligned<T>(T);
    // SAFETY: the caller's promise; the same test chose the stored form.
    unsafe {
        if const { is_inline::<M>() } {
            ptr::read(stored as *const Unaligned<M>).0
        } else {
            // Moved out first, since freeing a box takes a reference to it.
            let boxed = ptr::read(stored as *const Unaligned<Box<M>>).0;
            *boxed
        }
    }
}

// Named functions, because a closure in a table costs a debug build a second function.

/// # Safety
/// As for `load`.
unsafe fn deliver<P: Protocol, M: Payload<P>>(
    stored: *const u8,
    route: P::Route,
    core: &P::Core,
    slot: &P::Slot,
) {
    // SAFETY: the caller's promise.
    unsafe { load::<M>(stored) }.deliver(route, core, slot);
}

/// # Safety
/// As for `load`.
unsafe fn reject<P: Protocol, M: Payload<P>>(
    stored: *const u8,
    route: P::Route,
    why: &P::Rejection,
) {
    // SAFETY: the caller's promise.
    unsafe { load::<M>(stored) }.reject(route, why);
}

/// # Safety
/// As for `load`.
unsafe fn discard<M>(stored: *const u8) {
    // SAFETY: the caller's promise.
    let _dropped = unsafe { load::<M>(stored) };
}

/// # Safety
/// `stored` holds the stored form of an `M`, and nobody else uses it during the call.
#[inline]
unsafe fn with_stored<M, R>(stored: *mut u8, read: impl FnOnce(&mut M) -> R) -> R {
    /// An aligned copy. It goes back even after a panic, since `read` may have changed it.
    struct Lent<M>(ManuallyDrop<M>, *mut M);
    impl<M> Drop for Lent<M> {
        fn drop(&mut self) {
            // SAFETY: the value came from there, and the copy is not used again.
            unsafe { self.1.write_unaligned(ManuallyDrop::take(&mut self.0)) }
        }
    }
    /// # Safety
    /// `stored` holds an `S`, and nobody else uses it during the call.
    unsafe fn lend<S, R>(stored: *mut S, read: impl FnOnce(&mut S) -> R) -> R {
        // SAFETY: the caller's promise.
        let mut lent = Lent(
            ManuallyDrop::new(unsafe { stored.read_unaligned() }),
            stored,
        );
        read(&mut lent.0)
    }
    // SAFETY: the caller's promise; the same test chose the stored form.
    unsafe {
        if const { is_inline::<M>() } {
            lend(stored.cast::<M>(), read)
        } else {
            lend(stored.cast::<Box<M>>(), |boxed| read(boxed))
        }
    }
}

/// # Safety
/// As for `with_stored`.
unsafe fn next_route<P: Protocol, M: Payload<P>>(
    stored: *mut u8,
    route: P::Route,
    core: &P::Core,
) -> P::Route {
    let ask = |payload: &mut M| match M::NEXT_ROUTE {
        Some(next) => next(payload, route, core),
        None => route,
    };
    // SAFETY: the caller's promise.
    unsafe { with_stored(stored, ask) }
}

/// # Safety
/// As for `with_stored`.
unsafe fn hint<P: Protocol, M: Payload<P>>(stored: *mut u8) -> u32 {
    let ask = |payload: &mut M| match M::HINT {
        Some(hint) => hint(payload),
        None => 0,
    };
    // SAFETY: the caller's promise.
    unsafe { with_stored(stored, ask) }
}

/// # Safety
/// As for `with_stored`.
unsafe fn asker<P: Protocol, M: Payload<P>>(stored: *mut u8) -> P::Asker {
    match M::ASKER {
        // SAFETY: the caller's promise.
        Some(asker) => unsafe { with_stored(stored, asker) },
        None => P::Asker::default(),
    }
}

/// Who waits for the answer to the record at `at`.
///
/// # Safety
/// A record was written at `at` and not read since, and nobody else uses it during the call.
pub(super) unsafe fn asker_at<P: Protocol>(at: *mut u8) -> P::Asker {
    // SAFETY: the caller's promise. A header owns nothing, and its table is that of the stored value.
    unsafe {
        match at.cast::<Header<P>>().read().vtable.asker {
            Some(asker) => asker(at.add(size_of::<Header<P>>())),
            None => P::Asker::default(),
        }
    }
}

const fn vtable<P: Protocol, M: Payload<P>>() -> &'static RecordVTable<P> {
    &const {
        RecordVTable {
            size_in_queue: size_in_queue::<P, M>(),
            stored_bytes: stored_bytes::<M>(),
            info: M::INFO,
            deliver: deliver::<P, M>,
            reject: reject::<P, M>,
            discard: if mem::needs_drop::<M>() || !is_inline::<M>() {
                discard::<M>
            } else {
                discard::<()>
            },
            next_route: match M::NEXT_ROUTE {
                Some(_) => Some(next_route::<P, M>),
                None => None,
            },
            hint: match M::HINT {
                Some(_) => Some(hint::<P, M>),
                None => None,
            },
            asker: match M::ASKER {
                Some(_) => Some(asker::<P, M>),
                None => None,
            },
        }
    }
}

/// Writes `payload` as a record at the address that `claim` returns.
///
/// A large payload is boxed before `claim` runs, so nothing, not even the allocator, runs between the claim and the write.
///
/// # Safety
/// `claim(size)` returns `size` writable bytes that begin on a word.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn write<P: Protocol, M: Payload<P>>(
    route: P::Route,
    payload: M,
    claim: impl FnOnce(usize) -> *mut u8,
) {
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn put<P: Protocol, S>(header: Header<P>, stored: S, at: *mut u8) {
        // SAFETY: the size that was claimed covers the header and the stored form.
        unsafe {
            at.cast::<Header<P>>().write(header);
            at.add(size_of::<Header<P>>())
                .cast::<S>()
                .write_unaligned(stored);
        }
    }
    let header = Header {
        vtable: const { vtable::<P, M>() },
        route,
    };
    let size = const { size_in_queue::<P, M>() };
    // SAFETY: the caller's promise.
    unsafe {
        if const { is_inline::<M>() } {
            put(header, payload, claim(size));
        } else {
            let boxed = Box::new(payload);
            put(header, boxed, claim(size));
        }
    }
}

/// Shows `visit` where the record at `at` is going and what it is, and returns where it ends.
///
/// # Safety
/// A record was written at `at` and not read since, and nobody else uses it during the call.
pub(super) unsafe fn peek<P: Protocol>(
    at: *mut u8,
    core: &P::Core,
    visit: impl FnOnce(P::Route, &'static P::Info),
) -> *mut u8 {
    // SAFETY: the caller's promise. A header owns nothing, so a copy of it does no harm.
    let Header { vtable, mut route } = unsafe { at.cast::<Header<P>>().read() };
    if let Some(next_route) = vtable.next_route {
        // SAFETY: the caller's promise, and the table is that of the stored value.
        route = unsafe { next_route(at.add(size_of::<Header<P>>()), route, core) };
    }
    visit(route, vtable.info);
    at.wrapping_add(vtable.size_in_queue)
}

/// Shows `visit` the hints of up to `limit` records, from `at` to `end` or to a null word. Returns how many records it passed.
///
/// # Safety
/// Unread records lie from `at` to `end` or to a null word, and nobody else uses them during the call.
#[inline]
pub(super) unsafe fn hints<P: Protocol>(
    mut at: *mut u8,
    end: *mut u8,
    limit: usize,
    mut visit: impl FnMut(P::Route, u32),
) -> usize {
    let mut passed = 0;
    // SAFETY: the caller's promise. A header owns nothing, and its table is that of the stored value.
    unsafe {
        while passed < limit && at != end && at.cast::<usize>().read() != 0 {
            let Header { vtable, route } = at.cast::<Header<P>>().read();
            if let Some(hint) = vtable.hint {
                visit(route, hint(at.add(size_of::<Header<P>>())));
            }
            at = at.wrapping_add(vtable.size_in_queue);
            passed += 1;
        }
    }
    passed
}

/// Owns a payload that lies in memory borrowed for `'a`.
pub struct Record<'a, P: Protocol> {
    pub route: P::Route,
    vtable: &'static RecordVTable<P>,
    stored: *const u8,
    memory: PhantomData<&'a ()>,
}

impl<'a, P: Protocol> Record<'a, P> {
    /// Makes `payload` fit for code that is not generic over it. It lies in `place`, so it need not leave the stack.
    #[inline]
    pub fn new<M: Payload<P>>(route: P::Route, payload: M, place: &'a mut MaybeUninit<M>) -> Self {
        let stored = place as *mut MaybeUninit<M>;
        // SAFETY: `place` has room for an `M`, and an `M` that is not inline is larger than a box. It never drops either.
        unsafe {
            if const { is_inline::<M>() } {
                ptr::write(stored as *mut M, payload);
            } else {
                ptr::write_unaligned(stored as *mut Box<M>, Box::new(payload));
            }
        }
        Self {
            route,
            vtable: const { vtable::<P, M>() },
            stored: stored as *const u8,
            memory: PhantomData,
        }
    }

    /// # Safety
    /// A record was written at `at` and not read since, and the memory stays as it is while the result lives.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn read(at: *const u8) -> Self {
        // SAFETY: the caller's promise.
        let (Header { vtable, route }, stored) = unsafe {
            (
                at.cast::<Header<P>>().read(),
                at.add(size_of::<Header<P>>()),
            )
        };
        Self {
            route,
            vtable,
            stored,
            memory: PhantomData,
        }
    }

    /// # Safety
    /// `at` is `size_in_queue` writable bytes that begin on a word.
    #[inline]
    pub(super) unsafe fn write(self, at: *mut u8) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the caller's promise. The payload moves, since `this` is not dropped.
        unsafe {
            at.cast::<Header<P>>().write(Header {
                vtable: this.vtable,
                route: this.route,
            });
            ptr::copy_nonoverlapping(
                this.stored,
                at.add(size_of::<Header<P>>()),
                this.vtable.stored_bytes,
            );
        }
    }

    /// Calls `take` in a function of its own, and passes the record in registers. A hot loop that passed it to such a
    /// function directly would store it on the stack in every round.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn out_of_line<F: FnOnce(Record<'_, P>)>(self, take: F) {
        #[inline(never)]
        fn call<P: Protocol>(
            route: P::Route,
            vtable: &'static RecordVTable<P>,
            stored: *const u8,
            take: impl FnOnce(Record<'_, P>),
        ) {
            take(Record {
                route,
                vtable,
                stored,
                memory: PhantomData,
            });
        }
        let this = ManuallyDrop::new(self);
        call(this.route, this.vtable, this.stored, take);
    }

    #[inline]
    pub fn size_in_queue(&self) -> usize {
        self.vtable.size_in_queue
    }

    #[inline]
    pub fn info(&self) -> &'static P::Info {
        self.vtable.info
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn deliver(self, core: &P::Core, slot: &P::Slot) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the table is that of the stored value, which `this` gives up.
        unsafe { (this.vtable.deliver)(this.stored, this.route, core, slot) }
    }

    pub fn reject(self, why: &P::Rejection) {
        let this = ManuallyDrop::new(self);
        // SAFETY: as in `deliver`.
        unsafe { (this.vtable.reject)(this.stored, this.route, why) }
    }
}

impl<P: Protocol> Drop for Record<'_, P> {
    fn drop(&mut self) {
        // SAFETY: the value is still here, because every method that moves it skips this drop.
        unsafe { (self.vtable.discard)(self.stored) }
    }
}

/// A record on the heap, so that it can travel inside another payload.
pub struct BoxedRecord<P: Protocol> {
    words: Vec<MaybeUninit<Word>>,
    /// Routes and payloads are `Send`, so this may be too.
    protocol: PhantomData<fn(P) -> P>,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Word([u8; WORD]);

impl<P: Protocol> Record<'_, P> {
    pub fn into_boxed(self) -> BoxedRecord<P> {
        let mut words = vec![MaybeUninit::uninit(); self.size_in_queue() / WORD];
        // SAFETY: the vector has this record's size, and begins on a word.
        unsafe { self.write(words.as_mut_ptr().cast()) };
        BoxedRecord {
            words,
            protocol: PhantomData,
        }
    }
}

impl<P: Protocol> BoxedRecord<P> {
    pub fn asker(&mut self) -> P::Asker {
        // SAFETY: the box holds a record, and is borrowed exclusively.
        unsafe { asker_at::<P>(self.words.as_mut_ptr().cast()) }
    }

    pub fn open<R>(self, take: impl FnOnce(Record<'_, P>) -> R) -> R {
        let words = mem::take(&mut ManuallyDrop::new(self).words);
        // SAFETY: the box is not dropped, so this is the record's only reading. `words` outlives `take`.
        take(unsafe { Record::read(words.as_ptr().cast()) })
    }
}

impl<P: Protocol> Drop for BoxedRecord<P> {
    fn drop(&mut self) {
        // SAFETY: the record is still here, because `open` skips this drop.
        drop(unsafe { Record::<P>::read(self.words.as_ptr().cast()) });
    }
}
