use std::fmt;
use std::time::Duration;

use super::monitor::Monitor;
use super::placement::{Pinning, Placement};
use super::running::Engine;
use super::service::StartService;
use super::stall::{Stall, StallDetector};
use super::start_error::StartError;
use super::worker::{Idle, Worker, WorkerSettings};
use crate::outcome::{DeadLetter, Failure};
use crate::scheduler::{OnPanic, Settings, Shared, Shutdown};

/// Holds if a hook returns `()`. With that in the hook's own bound, rustc would say of an async closure only "type annotations needed".
#[diagnostic::on_unimplemented(
    message = "an engine's hook cannot be async, or return a value",
    label = "must be a plain closure that returns `()`",
    note = "to await something, let the hook send an event to an actor with an `async` handler"
)]
pub trait PlainHook<Returned> {}

#[diagnostic::do_not_recommend]
impl<F> PlainHook<()> for F {}

/// The settings of an engine, from [`Engine::builder`].
#[must_use = "a builder does nothing until `start` is called"]
pub struct Builder {
    pub(crate) cores: Option<usize>,
    pub(crate) settings: Settings,
    pub(crate) services: Vec<StartService>,
    cpus: Option<Vec<usize>>,
    pub(crate) worker: WorkerSettings,
    stall_detector: Option<StallDetector>,
    #[cfg(unix)]
    stops_on_signals: bool,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            cores: None,
            settings: Settings::default(),
            services: Self::default_services(),
            cpus: None,
            worker: WorkerSettings::default(),
            stall_detector: None,
            #[cfg(unix)]
            stops_on_signals: false,
        }
    }
}

impl Engine {
    /// The default settings: one core per usable CPU, which is [pinned](Pinning::Auto) and uses no CPU while idle.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// The number of cores. The default is one per usable CPU; more cores than CPUs share them in turn.
    pub fn cores(mut self, cores: usize) -> Self {
        self.cores = Some(cores);
        self
    }

    /// The CPUs to pin the cores to, by the system's numbers. Unless `cores` is set, there is one core for each.
    pub fn cpus(mut self, cpus: impl IntoIterator<Item = usize>) -> Self {
        self.cpus = Some(cpus.into_iter().collect());
        self
    }

    /// Whether to pin the cores' threads. qb pins no other, but one that a handler starts needs [`unpin`](crate::unpin).
    pub fn pinning(mut self, pinning: Pinning) -> Self {
        self.worker.pinning = pinning;
        self
    }

    /// What a core does when it has no work.
    pub fn idle(mut self, idle: Idle) -> Self {
        self.worker.idle = idle;
        self
    }

    /// What a panic in an actor without a supervisor takes down.
    pub fn on_panic(mut self, on_panic: OnPanic) -> Self {
        self.settings.on_panic = on_panic;
        self
    }

    /// Calls `hook` with every failure, recovered from or not, on the thread where it happened.
    pub fn on_failure<R>(
        mut self,
        hook: impl Fn(&Failure) -> R + PlainHook<R> + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_failure = Some(Box::new(move |failure| _ = hook(failure)));
        self
    }

    /// Calls `hook` with every event that no handler received, on the thread that found that out.
    pub fn on_dead_letter<R>(
        mut self,
        hook: impl Fn(DeadLetter) -> R + PlainHook<R> + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_dead_letter = Some(Box::new(move |letter| _ = hook(letter)));
        self
    }

    /// Calls `hook`, on a helper thread, once for each handler that keeps its core for `threshold` or longer.
    pub fn on_stall<R>(
        mut self,
        threshold: Duration,
        hook: impl Fn(Stall) -> R + PlainHook<R> + Send + Sync + 'static,
    ) -> Self {
        let hook = Box::new(move |stall| _ = hook(stall));
        self.stall_detector = Some(StallDetector::new(threshold, hook));
        self
    }

    /// Makes the `tracing` span that a sender is in, at any level, the parent of what its handlers log, across cores,
    /// asks and timers.
    ///
    /// Every send then asks the subscriber for the current span. Only one that is made inside a span allocates.
    pub fn follow_spans(mut self) -> Self {
        self.settings.follows_spans = true;
        self
    }

    /// How long a shutdown lets work in progress go on. The default is 5 seconds.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// Begins a shutdown on SIGINT or SIGTERM. A second signal ends the process at once.
    ///
    /// In a program with a handler of its own, leave this off and call
    /// [`begin_shutdown`](crate::EngineHandle::begin_shutdown) from that handler.
    #[cfg(unix)]
    pub fn stop_on_signals(mut self) -> Self {
        self.stops_on_signals = true;
        self
    }

    /// Lets handlers use Tokio's timers and sockets, and the libraries built on them, through this runtime.
    ///
    /// The cores still poll the handlers. The runtime's own threads drive its timers and sockets, so it must be a
    /// multi-threaded one, or one that another thread keeps in `block_on`. Pass [`unpin`](crate::unpin) to its
    /// `on_thread_start`. As in a task of Tokio's, a loop over its sockets or channels is made to yield.
    #[cfg(feature = "tokio")]
    pub fn tokio(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.worker.tokio = Some(runtime);
        self
    }

    /// Gives each core a single-threaded Tokio runtime of its own, whose tasks share the core's thread with its actors.
    ///
    /// `tokio::spawn` and Tokio's timers and sockets then work in handlers, in [`serve`](crate::EngineHandle::serve) and
    /// in [`spawn_task_on`](crate::EngineHandle::spawn_task_on). An ask from a task to an actor of its own core crosses no
    /// thread. A task that blocks holds up that core's actors too. It excludes [`tokio`](Self::tokio).
    #[cfg(feature = "tokio")]
    pub fn tokio_on_cores(mut self) -> Self {
        self.worker.has_own_tokio = true;
        self
    }

    /// Starts the cores.
    ///
    /// # Errors
    /// If the settings cannot be met, or the system gives no threads or no socket for the console.
    #[cfg_attr(not(feature = "tokio"), expect(unused_mut))]
    pub fn start(mut self) -> Result<Engine, StartError> {
        #[cfg(feature = "tokio")]
        if self.worker.has_own_tokio && self.worker.tokio.is_some() {
            return Err(StartError::TwoTokios);
        }
        // A server shares its CPUs with its database and its proxy. A pinned core would wait for them while another CPU is free.
        #[cfg(feature = "tokio")]
        if self.worker.has_own_tokio && self.worker.pinning == Pinning::Auto && self.cpus.is_none()
        {
            self.worker.pinning = Pinning::Off;
        }
        let placement = Placement::choose(self.cores, self.cpus, self.worker.pinning)?;
        let shared = Shared::new(placement.cores, self.settings, None)
            .ok_or(StartError::TooManyCores(placement.cores))?;
        let mut monitor = Monitor::new(shared.clone(), self.stall_detector);
        let started = (|| {
            #[cfg(unix)]
            if self.stops_on_signals {
                monitor.signals = Some(super::signals::Listener::start(shared.clone())?);
            }
            for start in self.services {
                monitor.services.push(start(&shared)?);
            }
            for core in 0..placement.cores {
                monitor.workers.push(Worker::start(
                    shared.clone(),
                    core,
                    &placement,
                    self.worker.clone(),
                )?);
            }
            Ok(())
        })();
        match started {
            Ok(()) => monitor
                .start()
                .map(|(state, thread)| Engine::new(shared, state, thread)),
            Err(error) => {
                Shutdown::close(&shared);
                monitor.join_threads();
                Err(error)
            }
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("cores", &self.cores)
            .field("cpus", &self.cpus)
            .finish_non_exhaustive()
    }
}
