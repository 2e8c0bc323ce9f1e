//! Helper threads, which must not inherit the CPU of a pinned core.

use std::{io, thread};

#[cfg(target_os = "linux")]
thread_local!(static CPUS_BEFORE_PINNING: std::cell::Cell<Option<rustix::thread::CpuSet>> = const { std::cell::Cell::new(None) });

/// A core calls this before it pins itself, so that the threads it spawns can undo the pin that they inherit.
pub fn save_affinity() {
    #[cfg(target_os = "linux")]
    CPUS_BEFORE_PINNING.set(rustix::thread::sched_getaffinity(None).ok());
}

pub fn spawn_unpinned(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    #[cfg(target_os = "linux")]
    let cpus = CPUS_BEFORE_PINNING.get();
    thread::Builder::new().name(name.to_owned()).spawn(move || {
        #[cfg(target_os = "linux")]
        if let Some(Err(error)) = cpus.map(|cpus| rustix::thread::sched_setaffinity(None, &cpus)) {
            tracing::warn!(target: "qb", %error, "a helper thread stays on the CPU of the core that made it");
        }
        work();
    })
}

/// Lets the calling thread run on all of the process's CPUs again.
///
/// A thread that a handler starts inherits its core's pin. Pass this to Tokio's `on_thread_start`, because a handler can
/// make Tokio start a blocking thread that later serves the whole program.
pub fn unpin() {
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{sched_getaffinity, sched_setaffinity};
        let cpus = sched_getaffinity(Some(rustix::process::getpid()));
        if let Err(error) = cpus.and_then(|cpus| sched_setaffinity(None, &cpus)) {
            tracing::warn!(target: "qb", %error, "a thread cannot be unpinned");
        }
    }
}
