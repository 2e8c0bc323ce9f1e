//! Alarms and tasks for asks that run outside the cores. A helper thread works through it, or a simulator does.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::thread::Thread;

use parking_lot::Mutex;

use super::{Clock, Time};
use crate::outcome::catch;

pub struct Agenda {
    pub clock: Clock,
    /// The thread that calls `run_due`. It is unparked when there is news.
    pub worker: Thread,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    alarms: BTreeMap<(Time, u64), Waker>,
    alarms_set: u64,
    ready: VecDeque<Arc<Detached>>,
}

/// Cancels its alarm when dropped.
pub struct Alarm {
    agenda: Arc<Agenda>,
    key: (Time, u64),
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let _dropped_after_the_lock = self.agenda.state.lock().alarms.remove(&self.key);
    }
}

struct Detached {
    agenda: Weak<Agenda>,
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

impl Wake for Detached {
    fn wake(self: Arc<Self>) {
        if let Some(agenda) = self.agenda.upgrade() {
            agenda.state.lock().ready.push_back(self);
            agenda.worker.unpark();
        }
    }
}

impl Detached {
    fn poll(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut future = self.future.lock();
        // An ask contains the panics of its closures, so only a `Drop` can get here, and the panic hook has told of it.
        let _dropped_badly = catch(|| {
            if future.as_mut().is_some_and(|future| {
                future
                    .as_mut()
                    .poll(&mut Context::from_waker(&waker))
                    .is_ready()
            }) {
                drop(future.take());
            }
        })
        .map_err(|_| catch(|| drop(future.take())));
    }
}

impl Agenda {
    pub fn new(clock: Clock, worker: Thread) -> Arc<Self> {
        Arc::new(Self {
            clock,
            worker,
            state: Mutex::default(),
        })
    }

    pub fn wake_at(self: &Arc<Self>, deadline: Time, waker: Waker) -> Alarm {
        let mut state = self.state.lock();
        state.alarms_set += 1;
        let key = (deadline, state.alarms_set);
        state.alarms.insert(key, waker);
        if state
            .alarms
            .first_key_value()
            .is_some_and(|(&first, _)| first == key)
        {
            self.worker.unpark();
        }
        Alarm {
            agenda: self.clone(),
            key,
        }
    }

    /// Polls `future` here and now, and from then on whenever it wakes, on the worker.
    pub fn detach(self: &Arc<Self>, future: impl Future<Output = ()> + Send + 'static) {
        Arc::new(Detached {
            agenda: Arc::downgrade(self),
            future: Mutex::new(Some(Box::pin(future))),
        })
        .poll();
    }

    /// Returns whether there was anything to do.
    pub fn run_due(&self) -> bool {
        let now = self.clock.now();
        let mut state = self.state.lock();
        let due: Vec<_> = std::iter::from_fn(|| {
            Some(
                state
                    .alarms
                    .first_entry()
                    .filter(|first| first.key().0 <= now)?
                    .remove(),
            )
        })
        .collect();
        let ready = std::mem::take(&mut state.ready);
        drop(state);
        let had_work = !due.is_empty() || !ready.is_empty();
        due.into_iter().for_each(Waker::wake);
        ready.into_iter().for_each(Detached::poll);
        had_work
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.state
            .lock()
            .alarms
            .first_key_value()
            .map(|(&(deadline, _), _)| deadline)
    }

    /// Lets go of every task that waits for an alarm.
    #[cfg(feature = "testkit")]
    pub fn clear(&self) {
        let _dropped_after_the_lock = std::mem::take(&mut *self.state.lock());
    }
}
