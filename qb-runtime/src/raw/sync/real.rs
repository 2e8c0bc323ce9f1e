pub use parking_lot::{Condvar, Mutex};
pub use std::sync::Arc;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

/// Tells the model checker of accesses to plain memory, which it cannot see. Here there is nobody to tell.
pub(in crate::raw) mod shadow {
    use super::AtomicPtr;

    /// # Safety
    /// As for `AtomicPtr::from_ptr`.
    #[inline]
    pub unsafe fn atomic_at<'a>(word: *mut u8) -> &'a AtomicPtr<u8> {
        // SAFETY: the caller's promise.
        unsafe { AtomicPtr::from_ptr(word.cast()) }
    }

    #[inline]
    pub fn zeroed(_start: *mut u8, _bytes: usize) {}

    #[inline]
    pub fn written(_start: *mut u8, _bytes: usize) {}

    #[inline]
    pub fn read(_start: *mut u8, _bytes: usize) {}
}
