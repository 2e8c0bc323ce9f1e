//! How threads other than the engine's own cores reach a core, and where a core sleeps.
//!
//! One lock covers the queue, the closing and the sleeping, so no record is stranded and no wake-up is lost.
//! No user code runs under it.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::outcome::ActorId;
use crate::raw::sync::{AtomicBool, Condvar, Mutex, Ordering};
use crate::scheduler::delivery::pressure::Pressure;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::{Queue, Record};
use crate::scheduler::slots::ids::is_from_earlier_engine;

/// Why a producer may not send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denied {
    Overloaded,
    Gone,
}

#[derive(Default)]
pub struct Inbox {
    /// Written under the lock and read without it, so that a busy core need not take the lock to find nothing.
    flags: CachePadded<Flags>,
    state: Mutex<State>,
    condvar: Condvar,
}

#[derive(Default)]
struct Flags {
    has_mail: AtomicBool,
    has_kills: AtomicBool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Accepts {
    Everything,
    AllButEvents,
    #[default]
    Nothing,
}

#[derive(Default)]
struct State {
    queue: Queue,
    /// Kills overtake the queue.
    kills: Vec<ActorId>,
    accepts: Accepts,
    floors: Arc<[u32]>,
    is_parked: bool,
    parks: u64,
    /// Wakes a core that has sockets, in place of the condition variable.
    poller: Option<Waker>,
    pressure: Pressure,
}

impl State {
    fn accepts(&self, target: ActorId, class: Class) -> bool {
        let is_open = match self.accepts {
            Accepts::Everything => true,
            Accepts::AllButEvents => class != Class::Event,
            Accepts::Nothing => false,
        };
        is_open && !is_from_earlier_engine(&self.floors, target)
    }
}

impl Inbox {
    pub(in crate::scheduler) fn open(&self, floors: Arc<[u32]>) {
        *self.state.lock() = State {
            accepts: Accepts::Everything,
            floors,
            ..State::default()
        };
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.flags.has_mail.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn has_kills(&self) -> bool {
        self.flags.has_kills.load(Ordering::Relaxed)
    }

    pub fn push<'a>(&self, record: Record<'a>) -> Result<(), Record<'a>> {
        let mut state = self.state.lock();
        if !state.accepts(record.route.target, record.info().class) {
            return Err(record);
        }
        state
            .pressure
            .add_queued(record.size_in_queue().max(record.info().event_bytes));
        state.queue.push_record(record);
        self.notify(&self.flags.has_mail, state);
        Ok(())
    }

    /// `interrupt` runs only if the kill is taken, and under the lock, so that it cannot reach a later engine.
    pub(in crate::scheduler) fn push_kill(&self, target: ActorId, interrupt: impl FnOnce()) {
        let mut state = self.state.lock();
        if state.accepts(target, Class::Control) {
            state.kills.push(target);
            // A core that is interrupted reads this flag next.
            self.flags.has_kills.store(true, Ordering::Relaxed);
            interrupt();
            self.notify(&self.flags.has_kills, state);
        }
    }

    fn notify(&self, flag: &AtomicBool, mut state: impl std::ops::DerefMut<Target = State>) {
        // A store would take the cache line from a core that is polling it.
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
        if mem::take(&mut state.is_parked) {
            let poller = state.poller.clone();
            drop(state);
            match poller {
                Some(poller) => poller.wake(),
                None => _ = self.condvar.notify_one(),
            }
        }
    }

    /// Exchanges the core's empty queue for the one that has filled.
    pub(in crate::scheduler) fn take_mail(&self, empty: &mut Queue) {
        self.change_and_wake(|state| {
            mem::swap(&mut state.queue, empty);
            state.pressure.clear_queued();
            self.flags.has_mail.store(false, Ordering::Relaxed);
        });
    }

    pub(in crate::scheduler) fn take_kills(&self) -> Vec<ActorId> {
        let mut state = self.state.lock();
        self.flags.has_kills.store(false, Ordering::Relaxed);
        mem::take(&mut state.kills)
    }

    /// Sleeps until something arrives or `deadline` passes. It may also return early.
    pub fn park(&self, deadline: Option<Instant>, spare_segments: usize) {
        let mut state = self.state.lock();
        if !self.begin_park(&mut state, spare_segments) {
            return;
        }
        match deadline {
            Some(deadline) => drop(self.condvar.wait_until(&mut state, deadline)),
            None => self.condvar.wait(&mut state),
        }
        state.is_parked = false;
    }

    /// Like `park`, for a core that sleeps in `poll`. The poller remembers a wake-up that comes before the call.
    pub(in crate::scheduler) fn park_in_poller(&self, spare_segments: usize, poll: impl FnOnce()) {
        let may_park = self.begin_park(&mut self.state.lock(), spare_segments);
        if may_park {
            poll();
            self.state.lock().is_parked = false;
        }
    }

    #[cfg(any(feature = "net", all(test, loom)))]
    pub(in crate::scheduler) fn set_poller(&self, waker: Waker) {
        self.state.lock().poller = Some(waker);
    }

    /// Returns `false` if something has arrived.
    fn begin_park(&self, state: &mut State, spare_segments: usize) -> bool {
        if self.has_mail() || self.has_kills() {
            return false;
        }
        state.queue.trim(spare_segments);
        state.is_parked = true;
        state.parks += 1;
        true
    }

    /// While the core is parked with nothing to do, how often it has parked.
    pub fn park_number(&self) -> Option<u64> {
        let state = self.state.lock();
        state.is_parked.then_some(state.parks)
    }

    pub(in crate::scheduler) fn refuse_events(&self) {
        self.change_and_wake(|state| {
            if state.accepts == Accepts::Everything {
                state.accepts = Accepts::AllButEvents;
            }
        });
    }

    /// Refuses everything from now on, and returns what was queued.
    pub(in crate::scheduler) fn close(&self) -> Queue {
        self.change_and_wake(|state| {
            state.accepts = Accepts::Nothing;
            state.poller = None;
            self.flags.has_mail.store(false, Ordering::Relaxed);
            self.flags.has_kills.store(false, Ordering::Relaxed);
            mem::take(&mut state.queue)
        })
    }

    /// Lets a producer send if there is room: see `Pressure::admit`. The lock keeps a wake-up from being missed.
    pub fn admit(
        &self,
        target: ActorId,
        waker: Option<Waker>,
        claim: impl FnOnce() -> Option<ActorId>,
    ) -> Result<ActorId, Denied> {
        let mut state = self.state.lock();
        if !state.accepts(target, Class::Event) {
            return Err(Denied::Gone);
        }
        state
            .pressure
            .admit(target, waker, claim)
            .ok_or(Denied::Overloaded)
    }

    pub(in crate::scheduler) fn update_pressure(&self, change: impl FnOnce(&mut Pressure)) {
        self.change_and_wake(|state| change(&mut state.pressure));
    }

    /// Makes a change that may let waiting producers go on.
    fn change_and_wake<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let waiting = state.pressure.take_waiting();
        drop(state);
        for producer in waiting {
            producer.wake();
        }
        result
    }
}
