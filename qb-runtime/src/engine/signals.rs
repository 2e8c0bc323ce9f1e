//! SIGINT and SIGTERM.
//!
//! A handler cannot be taken out again, so while no engine listens, ours does what the signal would have done.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::{Handle, Signals};

use crate::raw::has_default_action;
use crate::scheduler::Shared;
use crate::sys::spawn_unpinned;

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

struct Disposition {
    /// Before the first engine listened, the program neither handled nor ignored the signal.
    was_default: bool,
    ends_process: Arc<AtomicBool>,
}

impl Disposition {
    fn install(signal: i32) -> io::Result<Self> {
        let was_default = has_default_action(signal)?;
        let ends_process = Arc::new(AtomicBool::new(was_default));
        flag::register_conditional_default(signal, ends_process.clone())?;
        Ok(Self {
            was_default,
            ends_process,
        })
    }
}

struct Listeners {
    /// The engines with a `Listener`.
    running: usize,
    /// Those of them that have had no signal yet.
    waiting: usize,
    dispositions: Vec<Disposition>,
}

static LISTENERS: Mutex<Listeners> = Mutex::new(Listeners {
    running: 0,
    waiting: 0,
    dispositions: Vec::new(),
});

impl Listeners {
    fn update(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        for disposition in &self.dispositions {
            let ends_process = self.waiting == 0 && (self.running > 0 || disposition.was_default);
            disposition
                .ends_process
                .store(ends_process, Ordering::SeqCst);
        }
    }
}

/// Counts an engine in `Listeners::running`.
struct Running;

impl Drop for Running {
    fn drop(&mut self) {
        LISTENERS.lock().update(|listeners| listeners.running -= 1);
    }
}

/// Counts an engine in `Listeners::waiting`.
struct Waiting;

impl Drop for Waiting {
    fn drop(&mut self) {
        LISTENERS.lock().update(|listeners| listeners.waiting -= 1);
    }
}

fn listen() -> io::Result<(Signals, Running, Waiting)> {
    let mut listeners = LISTENERS.lock();
    for &signal in &SIGNALS[listeners.dispositions.len()..] {
        listeners.dispositions.push(Disposition::install(signal)?);
    }
    // Handlers run in the order they were added. Were this one first, its listener could leave
    // in time for the other to end the process on the very same signal.
    let signals = Signals::new(SIGNALS)?;
    listeners.update(|listeners| {
        listeners.running += 1;
        listeners.waiting += 1;
    });
    Ok((signals, Running, Waiting))
}

pub struct Listener {
    handle: Handle,
    thread: JoinHandle<()>,
    running: Running,
}

impl Listener {
    pub fn start(engine: Arc<Shared>) -> io::Result<Self> {
        let (mut signals, running, waiting) = listen()?;
        let handle = signals.handle();
        let thread = spawn_unpinned("qb-signals", move || {
            let signal = signals.forever().next();
            drop(waiting);
            if signal.is_some() {
                engine.begin_shutdown();
            }
        })?;
        Ok(Self {
            handle,
            thread,
            running,
        })
    }

    pub fn stop(self) {
        // First, or a signal that came just now would count as a second one.
        drop(self.running);
        self.handle.close();
        let _ended = self.thread.join();
    }
}
