//! A `&'static T` that one thread writes with a plain store, and others read.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

pub struct AtomicRef<T: Sync + 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T: Sync> Default for AtomicRef<T> {
    fn default() -> Self {
        Self(AtomicPtr::default(), PhantomData)
    }
}

impl<T: Sync> AtomicRef<T> {
    #[inline]
    pub fn set(&self, value: &'static T) {
        self.0
            .store(std::ptr::from_ref(value).cast_mut(), Ordering::Release);
    }

    /// `None` until it has been set.
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null or came from a `&'static T`, and the load acquires what was written to that `T`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}
