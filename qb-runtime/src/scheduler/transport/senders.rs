//! The threads that are between asking a core for room and sending to it.
//!
//! A shutdown waits for them and lets their events in, so that a send which returns `Ok` is not refused after all.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

thread_local!(static IS_ADMITTED: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is sending an event that was given room.
pub(super) fn is_admitted() -> bool {
    IS_ADMITTED.get()
}

#[derive(Default)]
pub struct Senders {
    count: AtomicUsize,
    /// Senders that are sure to be refused are not counted, so that their retries cannot delay the shutdown.
    are_refused: AtomicBool,
}

impl Senders {
    /// To be called before asking for room. The result must not be kept while waiting for it.
    pub fn begin(&'static self) -> Sending {
        let senders = (!self.are_refused.load(SeqCst)).then_some(self);
        Sending(senders.inspect(|senders| _ = senders.count.fetch_add(1, SeqCst)))
    }

    pub(in crate::scheduler) fn is_empty(&self) -> bool {
        self.count.load(SeqCst) == 0
    }

    /// It is set only once the inbox refuses events.
    pub(in crate::scheduler) fn set_refused(&self, are_refused: bool) {
        self.are_refused.store(are_refused, SeqCst);
    }
}

pub struct Sending(Option<&'static Senders>);

impl Sending {
    /// Runs `send`, for which room was given.
    pub fn finish<R>(self, send: impl FnOnce() -> R) -> R {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                IS_ADMITTED.set(self.0);
            }
        }
        let _restore = Restore(IS_ADMITTED.replace(true));
        send()
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        if let Some(senders) = self.0 {
            senders.count.fetch_sub(1, SeqCst);
        }
    }
}
