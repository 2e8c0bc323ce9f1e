//! Threads for work that blocks. They are made on demand, and never pinned.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;

use super::threads::spawn_unpinned;
use crate::outcome::catch;

type Work = Box<dyn FnOnce() + Send>;

pub struct BlockingPool {
    thread_name: &'static str,
    max_threads: usize,
    queue: (Sender<Work>, Receiver<Work>),
    unfinished: AtomicUsize,
    threads: Mutex<usize>,
}

impl BlockingPool {
    pub fn new(thread_name: &'static str, max_threads: usize) -> Self {
        Self {
            thread_name,
            max_threads,
            queue: crossbeam_channel::unbounded(),
            unfinished: AtomicUsize::new(0),
            threads: Mutex::new(0),
        }
    }

    /// Fails only if the pool has no thread and the system gives none.
    pub fn run(&'static self, work: Work) -> io::Result<()> {
        let mut threads = self.threads.lock();
        if self.unfinished.load(Ordering::Relaxed) >= *threads && *threads < self.max_threads {
            match spawn_unpinned(self.thread_name, || self.serve()) {
                Ok(_detached) => *threads += 1,
                Err(error) if *threads == 0 => return Err(error),
                Err(_) => {}
            }
        }
        self.unfinished.fetch_add(1, Ordering::Relaxed);
        self.queue
            .0
            .send(work)
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn serve(&self) {
        for work in &self.queue.1 {
            // Only the `Drop` of an unwanted closure or answer can panic here, and the panic hook has printed it.
            _ = catch(work);
            self.unfinished.fetch_sub(1, Ordering::Relaxed);
        }
    }
}
