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

use rustc_hash::FxHashMap;

use super::capacity::Capacities;
use crate::outcome::ActorId;

/// Producers wait once this much is in the inbox.
const FULL_INBOX_BYTES: usize = 512 * 1024;
/// A small event may own heap memory that its size does not show, so it counts for at least this much.
const MIN_EVENT_BYTES: usize = 256;

/// A producer's place in the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

/// What producers wait for: an actor, or one key behind it if that is a directory of entities.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sink {
    pub actor: ActorId,
    /// The key's hash.
    pub key: Option<u32>,
}

impl From<ActorId> for Sink {
    fn from(actor: ActorId) -> Self {
        Self { actor, key: None }
    }
}

/// What a producer wants.
#[derive(Clone, Copy)]
pub struct Demand {
    pub sink: Sink,
    /// Whether it waits for a place within the actor's `capacity`, as opposed to being turned away by it later.
    pub needs_capacity: bool,
}

/// Why a sink's producers are held back, whatever its capacity.
#[derive(Clone, Copy)]
pub enum Pause {
    LongBacklog = 1,
    /// It stands for something else that has no room, such as another process.
    Downstream = 2,
    /// Too much of what it has done waits for a commit.
    Uncommitted = 4,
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
    /// The bits of each `Pause`, and never none.
    paused: FxHashMap<Sink, u8>,
    /// The entries that stand for a key, and share its pauses.
    aliases: FxHashMap<ActorId, Sink>,
    credits: FxHashMap<ActorId, Credit>,
    /// The producers that wait. No queue is empty.
    queues: BTreeMap<Sink, BTreeMap<Ticket, (Demand, Waker)>>,
    /// The first producer of each sink that is not known to be full.
    candidates: BTreeMap<Ticket, Sink>,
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

    fn sink_of(&self, Demand { sink, .. }: Demand) -> Sink {
        self.aliases.get(&sink.actor).copied().unwrap_or(sink)
    }

    /// The target to put on the event, if the actor itself has room. It is marked if the event counts against a capacity.
    pub fn claim(&self, demand: Demand, capacities: &Capacities) -> Option<ActorId> {
        let (target, needs_capacity, sink) = (
            demand.sink.actor,
            demand.needs_capacity,
            self.sink_of(demand),
        );
        if !self.paused.is_empty()
            && [sink, sink.actor.into()]
                .iter()
                .any(|sink| self.paused.contains_key(sink))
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
        let target = demand.sink.actor;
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
        let is_first =
            self.candidates.is_empty() && !self.queues.contains_key(&self.sink_of(demand));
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
        let sink = self.sink_of(demand);
        self.queues
            .entry(sink)
            .or_default()
            .insert(ticket, (demand, waker));
        self.sink_may_have_room(sink);
        ticket
    }

    /// The target to put on the event, if the producer has been given a place.
    pub fn take_grant(&mut self, ticket: Ticket) -> Option<ActorId> {
        let target = self.granted.remove(&ticket)?;
        self.granted_bytes = self.granted_bytes.saturating_sub(MIN_EVENT_BYTES);
        Some(target)
    }

    /// The waker of a producer that is still waiting.
    pub fn waker_of(&mut self, demand: Demand, ticket: Ticket) -> Option<&mut Waker> {
        Some(
            &mut self
                .queues
                .get_mut(&self.sink_of(demand))?
                .get_mut(&ticket)?
                .1,
        )
    }

    /// Takes a producer out of the queue, and returns its waker.
    pub fn remove(&mut self, demand: Demand, ticket: Ticket) -> Option<Waker> {
        let sink = self.sink_of(demand);
        let queue = self.queues.get_mut(&sink)?;
        let (_, waker) = queue.remove(&ticket)?;
        if queue.is_empty() {
            self.queues.remove(&sink);
        }
        self.candidates.remove(&ticket);
        self.sink_may_have_room(sink);
        Some(waker)
    }

    /// Sets a place aside for as many producers as there is room for, and returns their wakers.
    pub fn grant(&mut self, capacities: &Capacities) -> Vec<Waker> {
        let mut woken = Vec::new();
        while self.core_has_room()
            && let Some((ticket, sink)) = self.candidates.pop_first()
        {
            let demand = self.queues[&sink][&ticket].0;
            if let Some(target) = self.claim_with_credit(demand, capacities) {
                woken.extend(self.remove(demand, ticket));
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

    /// Has the next `grant` try the first producer of this actor again, and of each key behind it.
    pub fn actor_may_have_room(&mut self, actor: ActorId) {
        let queues = self
            .queues
            .range(Sink::from(actor)..)
            .take_while(|(sink, _)| sink.actor == actor);
        self.candidates
            .extend(queues.filter_map(|(&sink, queue)| Some((*queue.first_key_value()?.0, sink))));
    }

    fn sink_may_have_room(&mut self, sink: Sink) {
        if let Some((&first, _)) = self.queues.get(&sink).and_then(BTreeMap::first_key_value) {
            self.candidates.insert(first, sink);
        }
    }

    pub fn add_alias(&mut self, entry: ActorId, sink: Sink) {
        self.aliases.insert(entry, sink);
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

    pub fn remove_credit(&mut self, actor: ActorId) {
        self.credits.remove(&actor);
        self.actor_may_have_room(actor);
    }

    /// An actor's pause holds for every key behind it.
    pub fn set_paused(&mut self, sink: impl Into<Sink>, why: Pause, is_paused: bool) {
        let sink = sink.into();
        let others = self.paused.remove(&sink).unwrap_or(0) & !(why as u8);
        match others | if is_paused { why as u8 } else { 0 } {
            0 if sink.key.is_none() => self.actor_may_have_room(sink.actor),
            0 => self.sink_may_have_room(sink),
            reasons => _ = self.paused.insert(sink, reasons),
        }
    }
}
