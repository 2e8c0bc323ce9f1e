//! The thread of one core.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use super::placement::{Pinning, Placement};
use super::run_loop::RunLoop;
use super::start_error::StartError;
use crate::scheduler::{Core, Current, Shared};
use crate::sys::save_affinity;

/// Only touched pages cost memory. An unoptimised build copies a large event at every call.
const STACK_BYTES: usize = 32 * 1024 * 1024;
/// What a core does when it has no work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Idle {
    /// Spins for 50 microseconds, and then sleeps. An idle engine uses no CPU.
    #[default]
    Park,
    /// Never sleeps, so no event waits for a thread to wake. Each core uses a whole CPU.
    Spin,
}

#[derive(Clone, Default)]
pub struct WorkerSettings {
    pub pinning: Pinning,
    pub idle: Idle,
    #[cfg(feature = "tokio")]
    pub tokio: Option<tokio::runtime::Handle>,
    #[cfg(feature = "tokio")]
    pub has_own_tokio: bool,
}

pub struct Worker {
    pub thread: JoinHandle<()>,
    has_closed: Arc<AtomicBool>,
}

impl Worker {
    pub fn start(
        shared: Arc<Shared>,
        index: usize,
        placement: &Placement,
        settings: WorkerSettings,
    ) -> Result<Self, StartError> {
        let (cpu, is_oversubscribed) = (placement.cpu_of(index), placement.is_oversubscribed);
        let lease = placement.lease(index);
        let has_closed = Arc::new(AtomicBool::new(false));
        let (closed, (tell, has_started)) = (has_closed.clone(), mpsc::channel());
        let thread = thread::Builder::new()
            .name(format!("qb-core-{index}"))
            .stack_size(STACK_BYTES)
            .spawn(move || {
                save_affinity();
                let pin = || {
                    cpu.is_some_and(|id| {
                        core_affinity::set_for_current(core_affinity::CoreId { id })
                    })
                };
                let may_run = settings.pinning == Pinning::Off
                    || pin()
                    || settings.pinning != Pinning::Required;
                if !may_run {
                    return drop(tell.send(Err(StartError::NotPinned(index))));
                }
                let run_loop = RunLoop::new(settings.idle, is_oversubscribed);
                run(&shared, index, &settings, run_loop, |outcome| {
                    _ = tell.send(outcome)
                });
                drop(lease);
                closed.store(true, Ordering::Release);
                shared.wake_monitor();
            })?;
        match has_started.recv() {
            Ok(Ok(())) => Ok(Self { thread, has_closed }),
            failed => {
                let _ended = thread.join();
                Err(failed
                    .ok()
                    .and_then(Result::err)
                    .unwrap_or(StartError::NotPinned(index)))
            }
        }
    }

    pub fn has_closed(&self) -> bool {
        self.has_closed.load(Ordering::Acquire)
    }
}

#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
fn run(
    shared: &Arc<Shared>,
    index: usize,
    settings: &WorkerSettings,
    run_loop: RunLoop,
    started: impl FnOnce(Result<(), StartError>),
) {
    #[cfg(feature = "tokio")]
    if settings.has_own_tokio {
        return super::on_tokio::run(shared, index, run_loop, started);
    }
    started(Ok(()));
    #[cfg(feature = "tokio")]
    let _inside_tokio = settings.tokio.as_ref().map(|runtime| {
        crate::sys::enable_budget(runtime);
        runtime.enter()
    });
    let core = Core::new(shared.clone(), index);
    Current::enter(&core, || run_loop.drive(&core));
    core.close();
}
