//! The primitives that threads meet through, named in one place so that a model checker can replace them.

pub use parking_lot::{Condvar, Mutex};
pub use std::sync::Arc;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
