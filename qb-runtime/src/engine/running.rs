use std::ops::Deref;
use std::sync::Arc;
use std::task::Poll;
use std::thread::JoinHandle;
use std::{fmt, future};

use parking_lot::Mutex;

use super::Builder;
use super::overseer::Orders;
use crate::actor::EngineHandle;
use crate::outcome::RunReport;
use crate::scheduler::{Current, Shared};

/// A running set of cores. It derefs to an [`EngineHandle`], which spawns. Dropping it shuts it down.
#[must_use = "dropping an engine shuts it down"]
pub struct Engine {
    handle: EngineHandle,
    orders: Arc<Mutex<Orders>>,
    /// Until somebody has waited for it, or has decided not to.
    overseer: Option<JoinHandle<()>>,
}

impl Engine {
    /// The default settings: one pinned core per usable CPU, which uses no CPU while idle.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn new(
        shared: Arc<Shared>,
        orders: Arc<Mutex<Orders>>,
        overseer: JoinHandle<()>,
    ) -> Self {
        Self {
            handle: EngineHandle::new(shared),
            orders,
            overseer: Some(overseer),
        }
    }

    /// Blocks until no actor is left or a shutdown has ended.
    ///
    /// # Panics
    /// On a core, which may not block.
    #[track_caller]
    pub fn join(mut self) -> RunReport {
        self.orders.lock().ends_with_last_actor = true;
        self.shared.wake_overseer();
        self.wait()
    }

    /// Shuts the engine down, and blocks until that is done.
    ///
    /// Events from outside are refused from now on, and intervals and ticks end. Work in progress goes on until the
    /// engine is quiet or the [timeout](Builder::shutdown_timeout) has passed. Then every actor is stopped, children
    /// first, and whatever does not stop in time is killed. A core that is stuck in a handler is left behind, and the
    /// report says so.
    ///
    /// # Panics
    /// On a core, which may not block.
    #[track_caller]
    pub fn shutdown(mut self) -> RunReport {
        self.begin_shutdown();
        self.wait()
    }

    /// Like [`shutdown`](Self::shutdown), but blocks no thread. The shutdown begins at once, and ends even if the
    /// future is dropped.
    pub fn shutdown_async(mut self) -> impl Future<Output = RunReport> + Send + 'static {
        self.begin_shutdown();
        self.overseer = None;
        future::poll_fn(move |context| {
            let mut orders = self.orders.lock();
            orders.waker = Some(context.waker().clone());
            if orders.is_done {
                Poll::Ready(self.shared.report())
            } else {
                Poll::Pending
            }
        })
    }

    #[track_caller]
    fn wait(&mut self) -> RunReport {
        assert!(
            Current::with(|core| core.is_none()),
            "waiting for an engine would block this core: use `begin_shutdown` or `shutdown_async`"
        );
        let _ended = self.overseer.take().map(JoinHandle::join);
        self.shared.report()
    }
}

impl Deref for Engine {
    type Target = EngineHandle;

    fn deref(&self) -> &EngineHandle {
        &self.handle
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.overseer.is_some() {
            self.begin_shutdown();
            if Current::with(|core| core.is_none()) {
                self.wait();
            }
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.handle).finish()
    }
}
