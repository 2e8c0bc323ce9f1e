//! Dropping a chain of values that each own the next, with a stack that does not grow with the chain.
//!
//! The links may be hidden in users' closures and error types, so no loop can follow them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

/// Values that are nested deeper than this are dropped when the outermost has been.
const MAX_DEPTH: u32 = 16;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    // It has no destructor, so it also works while a thread ends. It holds no memory between drops.
    static PUT_OFF: ManuallyDrop<RefCell<Vec<Box<dyn Any>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub fn drop_flat<T: 'static>(link: T) {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        return PUT_OFF.with(|links| links.borrow_mut().push(Box::new(link)));
    }
    DEPTH.set(depth + 1);
    let _restore = RestoreDepth(depth);
    let _outermost = (depth == 0).then(|| DropPutOff);
    drop(link);
}

struct RestoreDepth(u32);

impl Drop for RestoreDepth {
    fn drop(&mut self) {
        DEPTH.set(self.0);
    }
}

/// A guard, so that the rest of the chain is dropped even if a `Drop` in it panics.
struct DropPutOff;

impl Drop for DropPutOff {
    fn drop(&mut self) {
        let links = PUT_OFF.with(|links| links.take());
        if !links.is_empty() {
            let on_panic = Self;
            let mut links = links;
            while !links.is_empty() {
                drop(links);
                links = PUT_OFF.with(|links| links.take());
            }
            std::mem::forget(on_panic);
        }
    }
}
