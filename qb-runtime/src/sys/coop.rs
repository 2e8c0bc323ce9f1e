//! Tokio's cooperative budget, for the futures that a core polls.
//!
//! Outside Tokio's own tasks there is no budget, so a loop over a socket that always has data would never yield.
//! `block_on` would set one, but would also make `blocking_send` panic. Dropping a `RestoreOnPending` sets just the budget.
//!
//! Only a return from the poll renews it. So, as in a task of Tokio's, an executor that is nested in the poll and is
//! not Tokio's own must run its future `unconstrained`.

#[cfg(feature = "tokio")]
pub use with_tokio::{enable_budget, with_budget};

/// Polls a future, whose Tokio resources make it yield after a while.
#[cfg(not(feature = "tokio"))]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
    poll()
}

#[cfg(feature = "tokio")]
mod with_tokio {
    use std::cell::Cell;
    use std::future::poll_fn;
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use tokio::runtime::Handle;
    use tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

    // Remembers a full budget. It is empty during a poll, so that a nested one shares the budget of the outer.
    thread_local!(static FULL_BUDGET: Cell<Option<RestoreOnPending>> = const { Cell::new(None) });

    /// Keeps the full budget for the next poll, even if this one panics.
    struct PutBack(Option<RestoreOnPending>);

    impl Drop for PutBack {
        fn drop(&mut self) {
            FULL_BUDGET.set(self.0.take());
        }
    }

    /// Gives this thread's later calls of `with_budget` a budget.
    pub fn enable_budget(runtime: &Handle) {
        FULL_BUDGET.set(Some(runtime.block_on(poll_fn(poll_proceed))));
    }

    /// Polls a future, whose Tokio resources make it yield after a while.
    #[inline]
    pub fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
        let Ok(Some(full)) = FULL_BUDGET.try_with(Cell::take) else {
            return poll();
        };
        // `unconstrained` takes the budget away again afterwards.
        let scope = unconstrained(async {
            drop(full);
            let _next = PutBack(Some(poll_fn(poll_proceed).await));
            poll()
        });
        match pin!(scope).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => result,
            Poll::Pending => unreachable!("a full budget lets a task proceed"),
        }
    }
}
