//! How threads other than the engine's own cores reach a core, and where a core sleeps.
//!
//! One lock covers the queue, the closing and the sleeping, so no record is stranded and no wake-up is lost.
//! No user code runs under it.

use std::cell::Cell;
use std::mem;
use std::ops::DerefMut;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::senders::is_admitted;
use crate::outcome::ActorId;
use crate::raw::sync::{AtomicBool, Condvar, Mutex, Ordering};
use crate::scheduler::core::Core;
use crate::scheduler::delivery::capacity::Capacities;
use crate::scheduler::delivery::pressure::{Demand, Pressure, Ticket};
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::{Queue, Record};
use crate::scheduler::slots::ids::is_from_earlier_engine;

/// The engine is shutting down or has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed;

thread_local!(static IS_PART_OF_ENGINE: Cell<bool> = const { Cell::new(false) });

/// Lets this thread's events in during a shutdown, as a core's are. A bridge needs that to answer what it has taken on.
pub fn join_engine() {
    IS_PART_OF_ENGINE.set(true);
}

/// `join_engine` for the length of one call, on a thread that a simulator shares with its test.
pub fn as_part_of_engine<R>(work: impl FnOnce() -> R) -> R {
    let before = IS_PART_OF_ENGINE.replace(true);
    let result = work();
    IS_PART_OF_ENGINE.set(before);
    result
}

/// Looks at a core between two of its turns. It runs no user code.
pub type Visit = Box<dyn FnOnce(&Core) + Send>;

#[derive(Default)]
pub struct Inbox {
    /// Written under the lock and read without it, so that a busy core need not take the lock to find nothing.
    flags: CachePadded<Flags>,
    state: Mutex<State>,
    condvar: Condvar,
    pub capacities: CachePadded<Capacities>,
}

#[derive(Default)]
struct Flags {
    has_mail: AtomicBool,
    /// Also set for visits, so that a pass need not look for them.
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
    /// Kills and visits overtake the queue.
    kills: Vec<ActorId>,
    visits: Vec<Visit>,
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
            Accepts::AllButEvents => {
                class != Class::Event || IS_PART_OF_ENGINE.get() || is_admitted()
            }
            Accepts::Nothing => false,
        };
        is_open && !is_from_earlier_engine(&self.floors, target)
    }

    fn check_open(&self, target: ActorId) -> Result<(), Closed> {
        self.accepts(target, Class::Event)
            .then_some(())
            .ok_or(Closed)
    }
}

impl Inbox {
    pub(in crate::scheduler) fn open(&self, floors: Arc<[u32]>) {
        self.capacities.clear();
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
        state.queue.prefetch_for_writer();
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

    /// Like `push_kill`.
    pub(in crate::scheduler) fn push_visit(&self, visit: Visit, interrupt: impl FnOnce()) {
        let mut state = self.state.lock();
        if state.accepts != Accepts::Nothing {
            state.visits.push(visit);
            self.flags.has_kills.store(true, Ordering::Relaxed);
            interrupt();
            self.notify(&self.flags.has_kills, state);
        }
    }

    pub(in crate::scheduler) fn take_visits(&self) -> Vec<Visit> {
        let mut state = self.state.lock();
        let has_kills = !state.kills.is_empty();
        self.flags.has_kills.store(has_kills, Ordering::Relaxed);
        mem::take(&mut state.visits)
    }

    /// Senders wait while `read` runs.
    pub(in crate::scheduler) fn read_queue<R>(&self, read: impl FnOnce(&Queue) -> R) -> R {
        read(&self.state.lock().queue)
    }

    fn notify(&self, flag: &AtomicBool, state: impl DerefMut<Target = State>) {
        // A store would take the cache line from a core that is polling it.
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
        self.unpark(state);
    }

    pub(super) fn wake(&self) {
        self.unpark(self.state.lock());
    }

    #[inline]
    fn unpark(&self, mut state: impl DerefMut<Target = State>) {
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
        let has_visits = !state.visits.is_empty();
        self.flags.has_kills.store(has_visits, Ordering::Relaxed);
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
        if self.try_park(spare_segments) {
            poll();
            self.end_park();
        }
    }

    /// If it returns `true`, the poller is woken by what arrives before `end_park`.
    pub(in crate::scheduler) fn try_park(&self, spare_segments: usize) -> bool {
        self.begin_park(&mut self.state.lock(), spare_segments)
    }

    pub fn end_park(&self) {
        self.state.lock().is_parked = false;
    }

    /// The first one stays, since a later poller is nested in it.
    pub(in crate::scheduler) fn set_poller(&self, waker: Waker) {
        self.state.lock().poller.get_or_insert(waker);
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
        self.restrict(|state| {
            if state.accepts == Accepts::Everything {
                state.accepts = Accepts::AllButEvents;
            }
        });
    }

    /// Refuses everything from now on, and returns what was queued.
    pub(in crate::scheduler) fn close(&self) -> Queue {
        // Dropped after the lock.
        let mut _visits = Vec::new();
        self.restrict(|state| {
            state.accepts = Accepts::Nothing;
            state.poller = None;
            _visits = mem::take(&mut state.visits);
            self.flags.has_mail.store(false, Ordering::Relaxed);
            self.flags.has_kills.store(false, Ordering::Relaxed);
            mem::take(&mut state.queue)
        })
    }

    /// Whether an event from this thread would be let in.
    pub fn check_open(&self, target: ActorId) -> Result<(), Closed> {
        self.state.lock().check_open(target)
    }

    /// The target to put on the event, if it may be sent now. A producer that `can_wait` also needs credit.
    pub fn try_admit(&self, demand: Demand, can_wait: bool) -> Result<Option<ActorId>, Closed> {
        let mut state = self.state.lock();
        state.check_open(demand.sink.actor)?;
        Ok(state.pressure.try_admit(demand, can_wait, &self.capacities))
    }

    /// Like `try_admit` for an actor that sends to itself, which needs no room in the inbox and waits behind nobody.
    pub fn try_admit_own(&self, demand: Demand) -> Result<Option<ActorId>, Closed> {
        let state = self.state.lock();
        state.check_open(demand.sink.actor)?;
        Ok(state.pressure.claim(demand, &self.capacities))
    }

    /// Like `try_admit`, but a producer that must wait joins the queue. It passes its `ticket` to each further call, and
    /// to `cancel` if it gives up.
    pub fn poll_admit(
        &self,
        demand: Demand,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
    ) -> Poll<Result<ActorId, Closed>> {
        let mut state = self.state.lock();
        state.check_open(demand.sink.actor)?;
        let pressure = &mut state.pressure;
        let admitted = match *ticket {
            Some(ticket) => pressure.take_grant(ticket),
            None => pressure.try_admit(demand, true, &self.capacities),
        };
        if let Some(target) = admitted {
            *ticket = None;
            return Poll::Ready(Ok(target));
        }
        match ticket.and_then(|ticket| pressure.waker_of(demand, ticket)) {
            Some(known) if known.will_wake(waker) => {}
            Some(known) => {
                let _dropped_after_the_lock = mem::replace(known, waker.clone());
                drop(state);
            }
            None => {
                *ticket = Some(pressure.enqueue(demand, waker.clone()));
                self.grant(state);
            }
        }
        Poll::Pending
    }

    /// A producer gives up. If it had been given a place, the next one gets it.
    pub fn cancel(&self, demand: Demand, ticket: Ticket) {
        let (target, mut state) = (demand.sink.actor, self.state.lock());
        if is_from_earlier_engine(&state.floors, target) {
            return;
        }
        let _dropped_after_the_lock = state.pressure.remove(demand, ticket);
        if let Some(granted) = state.pressure.take_grant(ticket) {
            if granted.is_counted() {
                self.capacities.release(target);
            }
            state.pressure.refund_credit(target);
            state.pressure.actor_may_have_room(target);
        }
        self.grant(state);
    }

    /// For an event that was counted against its actor's capacity, and is not sent after all.
    pub(in crate::scheduler) fn give_place_back(&self, target: ActorId) {
        self.update_pressure(|pressure| {
            self.capacities.release(target);
            pressure.actor_may_have_room(target);
        });
    }

    pub fn update_pressure(&self, change: impl FnOnce(&mut Pressure)) {
        self.change_and_wake(|state| change(&mut state.pressure));
    }

    /// Makes a change that may let waiting producers go on.
    fn change_and_wake(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.grant(state);
    }

    fn grant(&self, mut state: impl DerefMut<Target = State>) {
        let woken = state.pressure.grant(&self.capacities);
        drop(state);
        for producer in woken {
            producer.wake();
        }
    }

    /// Narrows what is accepted. Producers that wait are woken, to find that out.
    fn restrict<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let (result, waiting) = (change(&mut state), state.pressure.dismiss_all());
        drop(state);
        for producer in waiting {
            producer.wake();
        }
        result
    }
}
