//! SIGINT and SIGTERM.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::{Handle, Signals};

use crate::scheduler::Shared;
use crate::sys::spawn_unpinned;

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// A handler cannot be taken out again, so while no engine listens, it does what the signal would have done.
struct Listeners {
    count: usize,
    are_none: Option<Arc<AtomicBool>>,
}

static LISTENERS: Mutex<Listeners> = Mutex::new(Listeners {
    count: 0,
    are_none: None,
});

struct Listening;

impl Listening {
    fn begin() -> io::Result<(Self, Signals)> {
        let mut listeners = LISTENERS.lock();
        if listeners.are_none.is_none() {
            let are_none = Arc::new(AtomicBool::new(true));
            for signal in SIGNALS {
                flag::register_conditional_default(signal, are_none.clone())?;
            }
            listeners.are_none = Some(are_none);
        }
        // Handlers run in the order they were added. Were this one first, its listener could leave
        // in time for the other to end the process on the very same signal.
        let signals = Signals::new(SIGNALS)?;
        listeners.set_count(|count| count + 1);
        Ok((Self, signals))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        LISTENERS.lock().set_count(|count| count - 1);
    }
}

impl Listeners {
    fn set_count(&mut self, change: impl FnOnce(usize) -> usize) {
        self.count = change(self.count);
        if let Some(are_none) = &self.are_none {
            are_none.store(self.count == 0, Ordering::SeqCst);
        }
    }
}

pub struct Listener {
    handle: Handle,
    thread: JoinHandle<()>,
}

impl Listener {
    pub fn start(engine: Arc<Shared>) -> io::Result<Self> {
        let (listening, mut signals) = Listening::begin()?;
        let handle = signals.handle();
        let thread = spawn_unpinned("qb-signals", move || {
            let signal = signals.forever().next();
            drop(listening);
            if signal.is_some() {
                engine.begin_shutdown();
            }
        })?;
        Ok(Self { handle, thread })
    }

    pub fn stop(self) {
        self.handle.close();
        let _ended = self.thread.join();
    }
}
