//! Timers and tasks for asks that run outside the cores. Helper threads drive them, or a simulator does.
//!
//! Tasks run users' closures, which may block. So one thread keeps time, and workers poll the tasks. There is one worker,
//! which keeps the tasks in order, and one more for each time that the others are held up.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Context;
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::Duration;
use std::{iter, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::clock::{Clock, REAL_CLOCK, Time};
use super::deadlines::DeadlineQueue;
use super::threads::spawn_unpinned;
use crate::outcome::catch;

/// Another worker starts when tasks are ready and none has been taken for this long.
const PATIENCE: Duration = Duration::from_millis(20);
const MAX_WORKERS: usize = 512;

pub struct Executor {
    pub clock: Clock,
    /// The thread that keeps time. It is unparked when there is more for it to do.
    pub thread: Thread,
    /// A simulator's network, whose type belongs to a higher layer. Its cores and its outside asks both find it here.
    #[cfg(all(feature = "net", feature = "testkit"))]
    pub network: OnceLock<Box<dyn std::any::Any + Send + Sync>>,
    state: Mutex<State>,
    task_is_ready: Condvar,
}

#[derive(Default)]
struct State {
    deadlines: DeadlineQueue<u64>,
    /// The timers that have neither fired nor been cancelled.
    wakers: FxHashMap<u64, Waker>,
    last_timer: u64,
    ready: VecDeque<Arc<Task>>,
    workers: usize,
    has_idle_worker: bool,
    /// Since when the ready tasks have been seen to wait. Taking one clears it.
    waiting_since: Option<Time>,
    /// The thread that keeps time will look at the ready tasks again without being unparked.
    is_watched: bool,
    /// A simulator's tasks, for `clear`. One that waits owns its own waker, so nothing else would drop it.
    #[cfg(feature = "testkit")]
    tasks: Vec<Weak<Task>>,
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
            let mut state = executor.state.lock();
            state.ready.push_back(self);
            if state.has_idle_worker {
                executor.task_is_ready.notify_one();
            } else if !state.is_watched {
                executor.thread.unpark();
            }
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
            #[cfg(all(feature = "net", feature = "testkit"))]
            network: OnceLock::new(),
            state: Mutex::default(),
            task_is_ready: Condvar::new(),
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

    #[cfg(all(feature = "nats", feature = "postgres", feature = "testkit"))]
    pub async fn sleep_until(self: &Arc<Self>, end: Time) {
        let mut timer = None;
        std::future::poll_fn(|context| {
            if self.clock.now() >= end {
                return std::task::Poll::Ready(());
            }
            timer.get_or_insert_with(|| self.wake_at(end, context.waker().clone()));
            std::task::Poll::Pending
        })
        .await;
    }

    /// Polls `future` once on this thread, and from then on wherever the executor's tasks run.
    pub fn spawn(self: &Arc<Self>, future: impl Future<Output = ()> + Send + 'static) {
        let task = Arc::new(Task {
            executor: Arc::downgrade(self),
            future: Mutex::new(Some(Box::pin(future))),
        });
        #[cfg(feature = "testkit")]
        if self.clock.is_simulated() {
            let tasks = &mut self.state.lock().tasks;
            if tasks.len() == tasks.capacity() {
                tasks.retain(|task| task.strong_count() > 0);
                tasks.reserve(tasks.len());
            }
            tasks.push(Arc::downgrade(&task));
        }
        task.poll();
    }

    /// Returns whether any was due.
    fn fire_timers(&self) -> bool {
        let now = self.clock.now();
        let mut state = self.state.lock();
        let due: Vec<_> = iter::from_fn(|| state.pop_due(now)).collect();
        drop(state);
        let was_any_due = !due.is_empty();
        for waker in due {
            // A waker of the user's that panics must not cost the others their turn. The panic hook has printed it.
            _ = catch(|| waker.wake());
        }
        was_any_due
    }

    /// For a simulator, which has no workers. Returns whether there was anything to do.
    #[cfg(feature = "testkit")]
    pub fn run_due(&self) -> bool {
        let ready = std::mem::take(&mut self.state.lock().ready);
        let had_work = self.fire_timers() || !ready.is_empty();
        for task in ready {
            task.poll();
        }
        had_work
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.state.lock().next_deadline()
    }

    /// Drops every task that has not finished.
    #[cfg(feature = "testkit")]
    pub fn clear(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        for task in state.tasks.iter().filter_map(Weak::upgrade) {
            let future = task.future.try_lock().and_then(|mut future| future.take());
            // The panic hook has printed it.
            _ = catch(|| drop(future));
        }
    }
}

/// The executor of the whole process. Its threads are made on first use.
pub fn global_executor() -> Arc<Executor> {
    static EXECUTOR: OnceLock<Arc<Executor>> = OnceLock::new();
    let start = || {
        let thread = spawn_unpinned("qb-asks", || EXECUTOR.wait().keep_time())
            .expect("the system has no thread for the timers of asks");
        Executor::new(REAL_CLOCK.clone(), thread.thread().clone())
    };
    EXECUTOR.get_or_init(start).clone()
}

impl Executor {
    fn keep_time(&'static self) {
        loop {
            // A waker may have parked this thread and used up its unpark token, so it sleeps only after an empty round.
            if self.fire_timers() {
                continue;
            }
            match self
                .watch_workers()
                .into_iter()
                .chain(self.next_deadline())
                .min()
            {
                Some(deadline) => thread::park_timeout(deadline.since(self.clock.now())),
                None => thread::park(),
            }
        }
    }

    /// Starts a worker if one is needed. Returns when to look again.
    fn watch_workers(&'static self) -> Option<Time> {
        let mut state = self.state.lock();
        state.is_watched = !state.ready.is_empty();
        if !state.is_watched {
            return None;
        }
        let now = self.clock.now();
        let is_held_up = now.since(*state.waiting_since.get_or_insert(now)) >= PATIENCE;
        if state.workers == 0 || is_held_up && !state.has_idle_worker && state.workers < MAX_WORKERS
        {
            // If the system has no thread to give, the next look tries again.
            state.workers += usize::from(spawn_unpinned("qb-ask-worker", || self.work()).is_ok());
            state.waiting_since = Some(now);
        }
        Some(now.after(PATIENCE))
    }

    /// Ends when there is nothing to do and another worker is idle.
    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            if let Some(task) = state.ready.pop_front() {
                state.waiting_since = None;
                if !state.ready.is_empty() && !state.is_watched {
                    self.thread.unpark();
                }
                MutexGuard::unlocked(&mut state, || task.poll());
            } else if state.has_idle_worker {
                state.workers -= 1;
                return;
            } else {
                state.has_idle_worker = true;
                self.task_is_ready.wait(&mut state);
                state.has_idle_worker = false;
            }
        }
    }
}
