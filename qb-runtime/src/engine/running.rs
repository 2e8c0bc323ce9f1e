use std::ops::Deref;
use std::sync::Arc;
use std::task::Poll;
use std::thread::JoinHandle;
use std::{fmt, future};

use parking_lot::Mutex;

use super::monitor::MonitorState;
use crate::actor::EngineHandle;
use crate::outcome::RunReport;
use crate::scheduler::{Current, Shared};

/// A running set of cores. It derefs to an [`EngineHandle`], which spawns. Dropping it shuts it down.
#[must_use = "dropping an engine shuts it down"]
pub struct Engine {
    handle: EngineHandle,
    state: Arc<Mutex<MonitorState>>,
    /// Until somebody has waited for it, or has decided not to.
    monitor: Option<JoinHandle<()>>,
}

impl Engine {
    pub(super) fn new(
        shared: Arc<Shared>,
        state: Arc<Mutex<MonitorState>>,
        monitor: JoinHandle<()>,
    ) -> Self {
        Self {
            handle: EngineHandle::new(shared),
            state,
            monitor: Some(monitor),
        }
    }

    /// Blocks until no actor is left or a shutdown has ended.
    ///
    /// # Panics
    /// On a core, which may not block.
    #[track_caller]
    pub fn join(mut self) -> RunReport {
        self.state.lock().ends_with_last_actor = true;
        self.shared.wake_monitor();
        self.wait()
    }

    /// Shuts the engine down, and blocks until that is done.
    ///
    /// Events from outside are refused from now on, and intervals and ticks end. Work in progress goes on until the
    /// engine is quiet or the [timeout](crate::Builder::shutdown_timeout) has passed. Then every actor is stopped, children
    /// first, and whatever does not stop in time is killed. A core that is stuck in a handler is left behind. Both are
    /// errors in the report if they cut work off.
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
        self.monitor = None;
        future::poll_fn(move |context| {
            let mut state = self.state.lock();
            state.waker = Some(context.waker().clone());
            if state.is_done {
                Poll::Ready(self.shared.report())
            } else {
                Poll::Pending
            }
        })
    }

    #[track_caller]
    fn wait(&mut self) -> RunReport {
        assert!(
            !Current::is_entered(),
            "waiting for an engine would block this core: use `begin_shutdown` or `shutdown_async`"
        );
        let _ended = self.monitor.take().map(JoinHandle::join);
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
        if self.monitor.is_some() {
            self.begin_shutdown();
            if !Current::is_entered() {
                // Nobody gets the report, and a loss must not be silent.
                if let Some(cut_off) = self.wait().cut_off {
                    self.shared.log_failure(&cut_off);
                }
            }
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.handle).finish()
    }
}
