//! Timers and tasks for asks that run outside the cores. A helper thread drives them, or a simulator does.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Context;
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::{iter, mem, thread};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::clock::{Clock, REAL_CLOCK, Time};
use super::deadlines::DeadlineQueue;
use super::threads::spawn_unpinned;
use crate::outcome::catch;

pub struct Executor {
    pub clock: Clock,
    /// The thread that calls `run_due`. It is unparked when there is more to do.
    pub thread: Thread,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    deadlines: DeadlineQueue<u64>,
    /// The timers that have neither fired nor been cancelled.
    wakers: FxHashMap<u64, Waker>,
    last_timer: u64,
    ready: VecDeque<Arc<Task>>,
}

impl State {
    fn next_deadline(&mut self) -> Option<Time> {
        self.deadlines.next(|timer| self.wakers.contains_key(timer))
    }

    fn pop_due(&mut self, now: Time) -> Option<Waker> {
        let (_, timer) = self
            .deadlines
            .pop_due(|| now, |timer| self.wakers.contains_key(timer))?;
        self.wakers.remove(&timer)
    }

    fn cancel(&mut self, timer: u64) -> Option<Waker> {
        let waker = self.wakers.remove(&timer);
        self.deadlines
            .sweep(self.wakers.len(), |timer| self.wakers.contains_key(timer));
        waker
    }
}

/// Cancels its timer when dropped.
pub struct TimerGuard {
    executor: Arc<Executor>,
    timer: u64,
}

impl Drop for TimerGuard {
    fn drop(&mut self) {
        let _dropped_after_the_lock = self.executor.state.lock().cancel(self.timer);
    }
}

struct Task {
    executor: Weak<Executor>,
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if let Some(executor) = self.executor.upgrade() {
            executor.state.lock().ready.push_back(self);
            executor.thread.unpark();
        }
    }
}

impl Task {
    fn poll(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut future = self.future.lock();
        let is_pending = catch(|| {
            let context = &mut Context::from_waker(&waker);
            future
                .as_mut()
                .is_some_and(|future| future.as_mut().poll(context).is_pending())
        });
        if !is_pending.unwrap_or(false) {
            // An ask catches the panics of its closures, so only a `Drop` can panic, and the panic hook has printed it.
            _ = catch(|| drop(future.take()));
        }
    }
}

impl Executor {
    pub fn new(clock: Clock, thread: Thread) -> Arc<Self> {
        Arc::new(Self {
            clock,
            thread,
            state: Mutex::default(),
        })
    }

    pub fn wake_at(self: &Arc<Self>, deadline: Time, waker: Waker) -> TimerGuard {
        let mut state = self.state.lock();
        if state.next_deadline().is_none_or(|first| deadline < first) {
            self.thread.unpark();
        }
        state.last_timer += 1;
        let timer = state.last_timer;
        state.deadlines.push(deadline, timer);
        state.wakers.insert(timer, waker);
        TimerGuard {
            executor: self.clone(),
            timer,
        }
    }

    /// Polls `future` once on this thread, and from then on in `run_due`.
    pub fn spawn(self: &Arc<Self>, future: impl Future<Output = ()> + Send + 'static) {
        let task = Task {
            executor: Arc::downgrade(self),
            future: Mutex::new(Some(Box::pin(future))),
        };
        Arc::new(task).poll();
    }

    /// Returns whether there was anything to do.
    pub fn run_due(&self) -> bool {
        let now = self.clock.now();
        let mut state = self.state.lock();
        let due: Vec<_> = iter::from_fn(|| state.pop_due(now)).collect();
        let ready = mem::take(&mut state.ready);
        drop(state);
        let had_work = !due.is_empty() || !ready.is_empty();
        for waker in due {
            waker.wake();
        }
        for task in ready {
            task.poll();
        }
        had_work
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.state.lock().next_deadline()
    }

    /// Drops every task that waits for a timer.
    #[cfg(feature = "testkit")]
    pub fn clear(&self) {
        let _dropped_after_the_lock = mem::take(&mut *self.state.lock());
    }
}

/// The executor of the whole process. Its thread is made on first use.
pub fn global_executor() -> Arc<Executor> {
    static EXECUTOR: OnceLock<Arc<Executor>> = OnceLock::new();
    let start = || {
        let thread = spawn_unpinned("qb-asks", || run(EXECUTOR.wait()))
            .expect("the system has no thread for the timers of asks");
        Executor::new(REAL_CLOCK.clone(), thread.thread().clone())
    };
    EXECUTOR.get_or_init(start).clone()
}

fn run(executor: &Executor) {
    loop {
        // A task may have parked this thread and used up its unpark token, so it sleeps only after an empty round.
        if catch(|| executor.run_due()).unwrap_or(true) {
            continue;
        }
        match executor.next_deadline() {
            Some(deadline) => thread::park_timeout(deadline.since(executor.clock.now())),
            None => thread::park(),
        }
    }
}
