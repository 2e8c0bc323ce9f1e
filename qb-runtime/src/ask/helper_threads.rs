//! The threads that serve the asks of the whole process. Each is made on first use, and none is pinned.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{io, thread};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

use crate::outcome::catch;
use crate::scheduler::{Agenda, Clock};

const MAX_POOL_THREADS: usize = 64;

pub static REAL_CLOCK: LazyLock<Clock> = LazyLock::new(Clock::real);

#[cfg(target_os = "linux")]
thread_local!(static CPUS_BEFORE_PINNING: std::cell::Cell<Option<rustix::thread::CpuSet>> = const { std::cell::Cell::new(None) });

/// A thread inherits its maker's pin, so a core calls this first, for the helpers that it may make.
pub fn note_cpus_before_pinning() {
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

pub fn real_agenda() -> Arc<Agenda> {
    static AGENDA: OnceLock<Arc<Agenda>> = OnceLock::new();
    let start = || {
        let worker = spawn_unpinned("qb-asks", || work_through(AGENDA.wait()))
            .expect("the system has no thread for the timers of asks");
        Agenda::new(REAL_CLOCK.clone(), worker.thread().clone())
    };
    AGENDA.get_or_init(start).clone()
}

fn work_through(agenda: &Agenda) {
    loop {
        // A task may have parked this thread and used up its token, so it sleeps only after a round with nothing to do.
        if catch(|| agenda.run_due()).unwrap_or(true) {
            continue;
        }
        match agenda.next_deadline() {
            Some(deadline) => thread::park_timeout(deadline.since(agenda.clock.now())),
            None => thread::park(),
        }
    }
}

type Work = Box<dyn FnOnce() + Send>;

static QUEUE: LazyLock<(Sender<Work>, Receiver<Work>)> =
    LazyLock::new(crossbeam_channel::unbounded);
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);
static POOL_THREADS: Mutex<usize> = Mutex::new(0);

/// Fails only if the pool has no thread and the system gives none.
pub fn run_on_pool(work: Work) -> io::Result<()> {
    let mut threads = POOL_THREADS.lock();
    if UNFINISHED.load(Ordering::Relaxed) >= *threads && *threads < MAX_POOL_THREADS {
        match spawn_unpinned("qb-blocking", serve_pool) {
            Ok(_detached) => *threads += 1,
            Err(error) if *threads == 0 => return Err(error),
            Err(_) => {}
        }
    }
    UNFINISHED.fetch_add(1, Ordering::Relaxed);
    QUEUE
        .0
        .send(work)
        .map_err(|_| io::ErrorKind::BrokenPipe.into())
}

fn serve_pool() {
    for work in &QUEUE.1 {
        // Only the `Drop` of an unwanted closure or answer can panic here, and the panic hook has told of it.
        let _survived = catch(work);
        UNFINISHED.fetch_sub(1, Ordering::Relaxed);
    }
}
