//! How threads other than the engine's own cores reach a core, and where a core sleeps.
//!
//! One lock covers the queue, the closing and the sleeping, so no record is stranded and no wake-up is lost.
//! No user code runs under it.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;
use rustc_hash::FxHashSet;

use super::ids::is_from_earlier_engine;
use super::message::Queue;
use super::{Class, Denied, Record};
use crate::outcome::ActorId;
use crate::raw::sync::{AtomicBool, Condvar, Mutex, Ordering};

/// Producers that can wait do so once this much is queued.
const FULL_WEIGHT: usize = 512 * 1024;
/// A small event may own heap memory that its size does not show.
const MIN_RECORD_WEIGHT: usize = 256;

#[derive(Default)]
pub struct Inbox {
    /// Written under the lock and read without it, so that a busy core need not take the lock to find nothing.
    flags: CachePadded<Flags>,
    state: Mutex<State>,
    bell: Condvar,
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
    weight: usize,
    /// These go past the queue.
    kills: Vec<ActorId>,
    accepts: Accepts,
    floors: Arc<[u32]>,
    is_parked: bool,
    parks: u64,
    /// Wakes a core that has sockets, in place of the bell.
    poller: Option<Waker>,
    is_core_overloaded: bool,
    congested_actors: FxHashSet<ActorId>,
    waiting_producers: Vec<Waker>,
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
    pub(super) fn open(&self, floors: Arc<[u32]>) {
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
        state.weight += record
            .size_in_queue()
            .max(record.info().event_bytes)
            .max(MIN_RECORD_WEIGHT);
        state.queue.push_record(record);
        self.raise(&self.flags.has_mail, state);
        Ok(())
    }

    /// `alert` runs only if the kill is taken, and under the lock, so that it cannot reach a later engine.
    pub(super) fn push_kill(&self, target: ActorId, alert: impl FnOnce()) {
        let mut state = self.state.lock();
        if state.accepts(target, Class::Errand) {
            state.kills.push(target);
            // A core that is alerted looks at this flag next.
            self.flags.has_kills.store(true, Ordering::Relaxed);
            alert();
            self.raise(&self.flags.has_kills, state);
        }
    }

    fn raise(&self, flag: &AtomicBool, mut state: impl std::ops::DerefMut<Target = State>) {
        // A store would take the line from a core that is polling it.
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
        if mem::take(&mut state.is_parked) {
            let poller = state.poller.clone();
            drop(state);
            match poller {
                Some(poller) => poller.wake(),
                None => _ = self.bell.notify_one(),
            }
        }
    }

    /// Exchanges the core's empty queue for the one that has filled.
    pub(super) fn take_mail(&self, empty: &mut Queue) {
        self.relieve(|state| {
            mem::swap(&mut state.queue, empty);
            state.weight = 0;
            self.flags.has_mail.store(false, Ordering::Relaxed);
        });
    }

    pub(super) fn take_kills(&self) -> Vec<ActorId> {
        let mut state = self.state.lock();
        self.flags.has_kills.store(false, Ordering::Relaxed);
        mem::take(&mut state.kills)
    }

    /// Sleeps until something arrives or `deadline` passes. It may also return early.
    pub fn park(&self, deadline: Option<Instant>, spare_segments: usize) {
        let mut state = self.state.lock();
        if !self.begin_rest(&mut state, spare_segments) {
            return;
        }
        match deadline {
            Some(deadline) => drop(self.bell.wait_until(&mut state, deadline)),
            None => self.bell.wait(&mut state),
        }
        state.is_parked = false;
    }

    /// Like `park`, for a core that sleeps in `poll`. The poller remembers a wake-up that comes before the call.
    pub(super) fn park_in_poller(&self, spare_segments: usize, poll: impl FnOnce()) {
        let may_rest = self.begin_rest(&mut self.state.lock(), spare_segments);
        if may_rest {
            poll();
            self.state.lock().is_parked = false;
        }
    }

    #[cfg(any(feature = "net", all(test, loom)))]
    pub(super) fn set_poller(&self, waker: Waker) {
        self.state.lock().poller = Some(waker);
    }

    /// Returns `false` if something has arrived.
    fn begin_rest(&self, state: &mut State, spare_segments: usize) -> bool {
        if self.has_mail() || self.has_kills() {
            return false;
        }
        state.queue.trim(spare_segments);
        state.is_parked = true;
        state.parks += 1;
        true
    }

    /// While the core is parked with nothing to do, the number of that rest.
    pub fn current_rest(&self) -> Option<u64> {
        let state = self.state.lock();
        state.is_parked.then_some(state.parks)
    }

    pub(super) fn refuse_events(&self) {
        self.relieve(|state| {
            if state.accepts == Accepts::Everything {
                state.accepts = Accepts::AllButEvents;
            }
        });
    }

    /// Refuses everything from now on, and returns what was queued.
    pub(super) fn close(&self) -> Queue {
        self.relieve(|state| {
            state.accepts = Accepts::Nothing;
            state.poller = None;
            self.flags.has_mail.store(false, Ordering::Relaxed);
            self.flags.has_kills.store(false, Ordering::Relaxed);
            mem::take(&mut state.queue)
        })
    }

    /// Lets a producer send if there is room. `claim` is the actor's own say, and runs under the lock so that
    /// `wake_producers` cannot slip between its refusal and the wait.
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
        let has_room = state.weight < FULL_WEIGHT
            && !state.is_core_overloaded
            && !state.congested_actors.contains(&target);
        has_room.then(claim).flatten().ok_or_else(|| {
            state.waiting_producers.extend(waker);
            Denied::Overloaded
        })
    }

    pub(super) fn set_core_overloaded(&self, overloaded: bool) {
        self.relieve(|state| state.is_core_overloaded = overloaded);
    }

    pub(super) fn set_congested(&self, actor: ActorId, congested: bool) {
        self.relieve(|state| {
            if congested {
                state.congested_actors.insert(actor)
            } else {
                state.congested_actors.remove(&actor)
            }
        });
    }

    pub(super) fn wake_producers(&self) {
        self.relieve(|_| ());
    }

    /// Makes a change that may let waiting producers go on.
    fn relieve<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let waiting = mem::take(&mut state.waiting_producers);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        result
    }
}
