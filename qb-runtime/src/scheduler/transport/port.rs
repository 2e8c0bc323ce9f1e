//! The part of a core that other threads can reach. An id names its port, so an address needs no pointer.
//!
//! Ports are never freed. An engine holds one per core until its last handle is dropped, and then they are reused.

use std::collections::VecDeque;
use std::iter;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::inbox::{Inbox, Visit};
use super::relay::Relay;
use super::senders::Senders;
use crate::outcome::{ActorId, MAX_GENERATION, MAX_PORTS, MAX_SLOTS};
use crate::scheduler::lifecycle::open_requests::AnsweredElsewhere;
use crate::scheduler::message::cancelled::CancelledRequests;
use crate::scheduler::observe::metrics::Metrics;
use crate::scheduler::observe::turn_sample::Running;
use crate::scheduler::slots::ids::IdPool;

static PORTS: [OnceLock<&'static Port>; MAX_PORTS] = [const { OnceLock::new() }; MAX_PORTS];
static FREE_PORTS: Mutex<FreePorts> = Mutex::new(FreePorts {
    used_before: VecDeque::new(),
    next_new: 1,
});

struct FreePorts {
    used_before: VecDeque<&'static Port>,
    next_new: usize,
}

pub struct Port {
    pub number: usize,
    /// Tells the core, which checks it after every record, that it has deferred work, a kill, a visit or a probe. It is only a hint:
    /// kills are also checked once per pass.
    interrupt: CachePadded<AtomicBool>,
    pub metrics: CachePadded<Metrics>,
    pub inbox: Inbox,
    pub relay: Relay,
    pub senders: CachePadded<Senders>,
    pub answered: AnsweredElsewhere,
    pub cancelled: CancelledRequests,
    pub ids: Mutex<IdPool>,
}

impl Port {
    #[inline]
    pub fn of(id: ActorId) -> &'static Self {
        PORTS[id.port()].get().expect("an id is made by its port")
    }

    /// Takes ports for a new engine. `None` if the process has too many cores already.
    pub(in crate::scheduler) fn acquire(count: usize) -> Option<Box<[&'static Self]>> {
        let mut free = FREE_PORTS.lock();
        if count > free.used_before.len() + (MAX_PORTS - free.next_new) {
            return None;
        }
        let take = || {
            free.used_before
                .pop_front()
                .unwrap_or_else(|| free.make_port())
        };
        let mut ports: Box<[_]> = iter::repeat_with(take).take(count).collect();
        // Ids then sort in the same way in every run.
        ports.sort_by_key(|port| port.number);
        Some(ports)
    }

    /// Clears what the last engine left, and opens the inbox.
    pub(in crate::scheduler) fn open(&self) {
        self.metrics.reset();
        self.cancelled.clear();
        self.answered.set_urgent(false);
        self.senders.set_refused(false);
        self.set_interrupt(false);
        self.inbox.open(self.ids.lock().floors());
    }

    pub(in crate::scheduler) fn release(&'static self) {
        self.ids.lock().reset_for_next_engine();
        FREE_PORTS.lock().used_before.push_back(self);
    }

    /// The id that addresses the core itself.
    pub fn own_id(&self) -> ActorId {
        ActorId::new(self.number, MAX_SLOTS - 1, MAX_GENERATION)
    }

    /// An id for something that is yet to be spawned.
    pub fn reserve_id(&self) -> ActorId {
        self.ids.lock().take_id(self.number)
    }

    pub(in crate::scheduler) fn push_kill(&self, target: ActorId) {
        self.inbox.push_kill(target, || self.set_interrupt(true));
    }

    /// Has the core run `visit` between two turns, ahead of what is queued. A core that has closed drops it.
    pub fn visit(&self, visit: Visit) {
        self.inbox.push_visit(visit, || self.set_interrupt(true));
    }

    /// What the core is running, and the time of the first probe since which it has not ended a turn.
    pub fn probe(&self) -> (Option<Running>, Instant) {
        let sample = &self.metrics.turn_sample;
        let (running, since) = (sample.get(), sample.probe(|| self.set_interrupt(true)));
        // Tasks answer no probe, so the core's loop is woken to do that between two of them.
        if running.is_some_and(|running| running.actor == self.own_id()) {
            self.inbox.wake();
        }
        (running, since)
    }

    #[inline]
    pub(in crate::scheduler) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    #[inline]
    pub(in crate::scheduler) fn set_interrupt(&self, is_set: bool) {
        self.interrupt.store(is_set, Ordering::Relaxed);
    }
}

impl FreePorts {
    fn make_port(&mut self) -> &'static Port {
        let number = self.next_new;
        self.next_new += 1;
        PORTS[number].get_or_init(|| {
            Box::leak(Box::new(Port {
                number,
                interrupt: CachePadded::default(),
                metrics: CachePadded::default(),
                inbox: Inbox::default(),
                relay: Relay::default(),
                senders: CachePadded::default(),
                answered: AnsweredElsewhere::default(),
                cancelled: CancelledRequests::default(),
                ids: Mutex::default(),
            }))
        })
    }
}
