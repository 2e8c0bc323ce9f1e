//! A flag that is set once, and that any number of futures can wait for.

use std::collections::BTreeMap;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Latch {
    is_set: AtomicBool,
    /// With the last number that was given out.
    waiters: Mutex<(BTreeMap<u64, Waker>, u64)>,
}

impl Latch {
    pub fn is_set(&self) -> bool {
        self.is_set.load(SeqCst)
    }

    pub fn set(&self) {
        self.is_set.store(true, SeqCst);
        let waiters = mem::take(&mut self.waiters.lock().0);
        waiters.into_values().for_each(Waker::wake);
    }

    pub fn wait(self: &Arc<Self>) -> LatchWait {
        LatchWait {
            latch: self.clone(),
            number: None,
        }
    }
}

/// Ends once its latch is set.
pub struct LatchWait {
    latch: Arc<Latch>,
    number: Option<u64>,
}

impl Future for LatchWait {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { latch, number } = &mut *self;
        let (waker, mut waiters) = (context.waker().clone(), latch.waiters.lock());
        if latch.is_set() {
            return Poll::Ready(());
        }
        let number = *number.get_or_insert_with(|| {
            waiters.1 += 1;
            waiters.1
        });
        let _dropped_after_the_lock = waiters.0.insert(number, waker);
        drop(waiters);
        Poll::Pending
    }
}

impl Clone for LatchWait {
    fn clone(&self) -> Self {
        self.latch.wait()
    }
}

impl Drop for LatchWait {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            let _dropped_after_the_lock = self.latch.waiters.lock().0.remove(&number);
        }
    }
}
