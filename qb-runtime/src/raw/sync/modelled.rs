//! Loom's primitives, in the shape of the real ones.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

pub use loom::sync::Arc;
pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

/// Runs `scenario` in every interleaving and with every stale read that the orderings allow.
pub fn model(scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.max_branches = 10_000;
    builder.check(move || {
        shadow::forget_all();
        scenario();
    });
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

/// Empty only while a `Condvar` waits with it.
pub struct MutexGuard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap()
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(Some(self.0.lock().unwrap()))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        guard.0 = guard.0.take().map(|held| self.0.wait(held).unwrap());
    }

    /// The deadline never passes, so that it cannot hide a lost wake-up.
    pub fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, _deadline: Instant) {
        self.wait(guard);
    }
}

/// Each cache line of plain memory has a twin that loom can see: a cell for its bytes, and an atomic for its first word.
pub(in crate::raw) mod shadow {
    use std::cell::RefCell;
    use std::ptr;

    use loom::cell::UnsafeCell;
    use rustc_hash::FxHashMap;

    use super::AtomicPtr;
    use crate::raw::segment::CACHE_LINE;

    /// Loom counts making it as a write, like the first real one to the line.
    #[derive(Default)]
    struct Twin {
        bytes: UnsafeCell<()>,
        first_word: AtomicPtr<u8>,
    }

    // Loom runs all the threads of a model on one real thread.
    thread_local!(static TWINS: RefCell<FxHashMap<usize, Box<Twin>>> = RefCell::default());

    pub(super) fn forget_all() {
        TWINS.take();
    }

    fn for_each_twin(start: *mut u8, bytes: usize, mut visit: impl FnMut(&mut Twin)) {
        let lines = start.addr() / CACHE_LINE..(start.addr() + bytes).div_ceil(CACHE_LINE);
        TWINS.with_borrow_mut(|twins| lines.for_each(|line| visit(twins.entry(line).or_default())));
    }

    /// # Safety
    /// The result is not used beyond this run of the model.
    pub unsafe fn atomic_at<'a>(word: *mut u8) -> &'a AtomicPtr<u8> {
        let atomic =
            TWINS.with_borrow(|twins| &raw const twins[&(word.addr() / CACHE_LINE)].first_word);
        // SAFETY: a twin is boxed, and lives until the next run.
        unsafe { &*atomic }
    }

    pub fn zeroed(start: *mut u8, bytes: usize) {
        written(start, bytes);
        for_each_twin(start, bytes, |twin| {
            // The first reports a race with an earlier load or store. The second leaves no old value to be read.
            twin.first_word.with_mut(|_| ());
            twin.first_word = AtomicPtr::new(ptr::null_mut());
        });
    }

    pub fn written(start: *mut u8, bytes: usize) {
        for_each_twin(start, bytes, |twin| twin.bytes.with_mut(|_| ()));
    }

    pub fn read(start: *mut u8, bytes: usize) {
        for_each_twin(start, bytes, |twin| twin.bytes.with(|_| ()));
    }
}
