//! Helper threads, which must not inherit the CPU of a pinned core.

use std::{io, thread};

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[cfg(target_os = "linux")]
thread_local!(static CPUS_BEFORE_PINNING: std::cell::Cell<Option<CpuSet>> = const { std::cell::Cell::new(None) });

/// A core calls this before it pins itself, so that the threads it spawns can undo the pin that they inherit.
pub fn save_affinity() {
    #[cfg(target_os = "linux")]
    CPUS_BEFORE_PINNING.set(sched_getaffinity(None).ok());
}

pub fn spawn_unpinned(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    #[cfg(target_os = "linux")]
    let saved = CPUS_BEFORE_PINNING.get();
    thread::Builder::new().name(name.to_owned()).spawn(move || {
        #[cfg(target_os = "linux")]
        match saved {
            Some(cpus) => allow(Ok(cpus)),
            // Its parent is no core, but may have been started by a handler.
            None if sched_getaffinity(None).is_ok_and(|cpus| cpus.count() == 1) => unpin(),
            None => {}
        }
        work();
    })
}

/// Lets the calling thread run on all of the process's CPUs again, which are those of its main thread.
///
/// On Linux, a thread that a handler starts inherits its core's pin; elsewhere this does nothing. Pass it to Tokio's
/// `on_thread_start`, because a handler can make Tokio start a blocking thread that later serves the whole program.
///
/// # Example
/// ```
/// let worker = std::thread::spawn(|| {
///     qb_runtime::unpin();
///     (1..=100).sum::<u32>()
/// });
/// assert_eq!(worker.join().unwrap(), 5050);
/// ```
pub fn unpin() {
    #[cfg(target_os = "linux")]
    allow(sched_getaffinity(Some(rustix::process::getpid())));
}

#[cfg(target_os = "linux")]
fn allow(cpus: rustix::io::Result<CpuSet>) {
    if let Err(error) = cpus.and_then(|cpus| sched_setaffinity(None, &cpus)) {
        tracing::warn!(target: "qb", %error, "a thread stays on the CPU of the one that started it");
    }
}
