//! Decides whether a producer is held back: a caller of `try_send`, `send_blocking` or `send_async`. A plain `send` never is.
//!
//! A producer needs room on the core (`core_has_room`) and room with its actor (`claim`). Those that wait are served in
//! order of arrival, and each is woken once, when a place has been set aside for it (`grant`).
//!
//! Each core has one `Pressure`, under its inbox's lock. `backpressure.rs` beside this file tells it the load of the core
//! and its actors, and `capacity.rs` counts an actor's events.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

use rustc_hash::{FxHashMap, FxHashSet};

use super::capacity::Capacities;
use crate::outcome::ActorId;

/// Producers wait once this much is in the inbox.
const FULL_INBOX_BYTES: usize = 512 * 1024;
/// A small event may own heap memory that its size does not show, so it counts for at least this much.
const MIN_EVENT_BYTES: usize = 256;

/// A producer's place in the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

/// What a producer wants.
#[derive(Clone, Copy)]
pub struct Demand {
    pub target: ActorId,
    /// Whether it waits for a place within the actor's `capacity`, as opposed to being turned away by it later.
    pub needs_capacity: bool,
}

/// Why one actor's producers are held back, whatever its capacity.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pause {
    LongBacklog,
    /// It stands for something else that has no room, such as another process.
    Downstream,
}

/// How many events the producers that can wait may have on their way to one actor. Unlike a capacity, it turns nobody
/// away, and the actor changes it as it learns how large its events are.
#[derive(Default)]
struct Credit {
    limit: usize,
    used: usize,
}

#[derive(Default)]
pub struct Pressure {
    inbox_bytes: usize,
    /// The core's own queue or its lanes are backed up.
    is_core_overloaded: bool,
    paused: FxHashSet<(ActorId, Pause)>,
    credits: FxHashMap<ActorId, Credit>,
    /// The producers that wait, by actor. No queue is empty.
    queues: FxHashMap<ActorId, BTreeMap<Ticket, (Demand, Waker)>>,
    /// The first producer of each actor that is not known to be full.
    candidates: BTreeMap<Ticket, ActorId>,
    /// Producers that have been woken and have yet to send, with the targets to put on their events.
    granted: FxHashMap<Ticket, ActorId>,
    /// What they will add to the inbox. It is reset with the inbox, so that futures which are never polled block nobody.
    granted_bytes: usize,
    last_ticket: u64,
}

impl Pressure {
    fn core_has_room(&self) -> bool {
        self.inbox_bytes + self.granted_bytes < FULL_INBOX_BYTES && !self.is_core_overloaded
    }

    /// The target to put on the event, if the actor itself has room. It is marked if the event counts against a capacity.
    pub fn claim(
        &self,
        Demand {
            target,
            needs_capacity,
        }: Demand,
        capacities: &Capacities,
    ) -> Option<ActorId> {
        if [Pause::LongBacklog, Pause::Downstream]
            .iter()
            .any(|&pause| self.paused.contains(&(target, pause)))
        {
            None
        } else if needs_capacity {
            capacities.claim(target)
        } else {
            Some(target)
        }
    }

    /// Like `claim`, for a producer that can wait.
    fn claim_with_credit(&mut self, demand: Demand, capacities: &Capacities) -> Option<ActorId> {
        let target = demand.target;
        match self.credits.get(&target).filter(|_| demand.needs_capacity) {
            None => self.claim(demand, capacities),
            Some(credit) if credit.used >= credit.limit => None,
            Some(_) => {
                let claimed = self.claim(demand, capacities)?;
                self.credits.entry(target).or_default().used += 1;
                Some(claimed)
            }
        }
    }

    /// The target to put on the event, if there is room and nobody is waiting for it.
    pub fn try_admit(
        &mut self,
        demand: Demand,
        can_wait: bool,
        capacities: &Capacities,
    ) -> Option<ActorId> {
        let is_first = self.candidates.is_empty() && !self.queues.contains_key(&demand.target);
        if !is_first || !self.core_has_room() {
            None
        } else if can_wait {
            self.claim_with_credit(demand, capacities)
        } else {
            self.claim(demand, capacities)
        }
    }

    pub fn enqueue(&mut self, demand: Demand, waker: Waker) -> Ticket {
        self.last_ticket += 1;
        let ticket = Ticket(self.last_ticket);
        self.queues
            .entry(demand.target)
            .or_default()
            .insert(ticket, (demand, waker));
        self.actor_may_have_room(demand.target);
        ticket
    }

    /// The target to put on the event, if the producer has been given a place.
    pub fn take_grant(&mut self, ticket: Ticket) -> Option<ActorId> {
        let target = self.granted.remove(&ticket)?;
        self.granted_bytes = self.granted_bytes.saturating_sub(MIN_EVENT_BYTES);
        Some(target)
    }

    /// The waker of a producer that is still waiting.
    pub fn waker_of(&mut self, target: ActorId, ticket: Ticket) -> Option<&mut Waker> {
        Some(&mut self.queues.get_mut(&target)?.get_mut(&ticket)?.1)
    }

    /// Takes a producer out of the queue, and returns its waker.
    pub fn remove(&mut self, target: ActorId, ticket: Ticket) -> Option<Waker> {
        let queue = self.queues.get_mut(&target)?;
        let (_, waker) = queue.remove(&ticket)?;
        if queue.is_empty() {
            self.queues.remove(&target);
        }
        self.candidates.remove(&ticket);
        self.actor_may_have_room(target);
        Some(waker)
    }

    /// Sets a place aside for as many producers as there is room for, and returns their wakers.
    pub fn grant(&mut self, capacities: &Capacities) -> Vec<Waker> {
        let mut woken = Vec::new();
        while self.core_has_room()
            && let Some((ticket, actor)) = self.candidates.pop_first()
        {
            if let Some(target) = self.claim_with_credit(self.queues[&actor][&ticket].0, capacities)
            {
                woken.extend(self.remove(actor, ticket));
                self.granted.insert(ticket, target);
                self.granted_bytes += MIN_EVENT_BYTES;
            }
        }
        woken
    }

    /// Empties the queue, because the engine is shutting down.
    pub fn dismiss_all(&mut self) -> Vec<Waker> {
        self.candidates.clear();
        // In order of arrival. The map's own order depends on the ids, which differ between two runs of one seed.
        let queues = mem::take(&mut self.queues).into_values();
        let all: BTreeMap<_, _> = queues.flatten().collect();
        all.into_values().map(|(_, waker)| waker).collect()
    }

    /// Has the next `grant` try this actor's first producer again.
    pub fn actor_may_have_room(&mut self, actor: ActorId) {
        if let Some((&first, _)) = self.queues.get(&actor).and_then(BTreeMap::first_key_value) {
            self.candidates.insert(first, actor);
        }
    }

    pub fn add_queued(&mut self, bytes: usize) {
        self.inbox_bytes += bytes.max(MIN_EVENT_BYTES);
    }

    /// The core has taken what was in the inbox.
    pub fn clear_queued(&mut self) {
        (self.inbox_bytes, self.granted_bytes) = (0, 0);
    }

    pub fn set_core_overloaded(&mut self, is_overloaded: bool) {
        self.is_core_overloaded = is_overloaded;
    }

    /// The actor has handled so many more events, and sets its limit.
    #[cfg(feature = "nats")]
    pub fn return_credit(&mut self, actor: ActorId, events: usize, limit: usize) {
        let credit = self.credits.entry(actor).or_default();
        (credit.used, credit.limit) = (credit.used.saturating_sub(events), limit);
        self.actor_may_have_room(actor);
    }

    /// A producer that was given a place has sent nothing.
    pub fn refund_credit(&mut self, actor: ActorId) {
        if let Some(credit) = self.credits.get_mut(&actor) {
            credit.used = credit.used.saturating_sub(1);
        }
    }

    #[cfg(feature = "nats")]
    pub fn remove_credit(&mut self, actor: ActorId) {
        self.credits.remove(&actor);
        self.actor_may_have_room(actor);
    }

    pub fn set_paused(&mut self, actor: ActorId, why: Pause, is_paused: bool) {
        if is_paused {
            self.paused.insert((actor, why));
        } else {
            self.paused.remove(&(actor, why));
            self.actor_may_have_room(actor);
        }
    }
}
