//! The books: every value that is given to the runtime carries a token, and what becomes of it is written down here.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;
use std::sync::Arc;
use std::{panic, thread};

use parking_lot::{Mutex, MutexGuard};
use qb_runtime::ActorId;

/// Later tokens have higher ids.
pub type TokenId = usize;

/// A panic that skips the panic hook. The hook thus sees only those that nobody planned.
pub fn planned_panic() -> ! {
    panic::resume_unwind(Box::new("planned"))
}

/// Rust leaks a return value if a `Drop` panics on the way out of the function, so the risky one goes first.
pub fn then_drop<T>(returned: T, risky: impl Sized) -> T {
    drop(risky);
    returned
}

/// What must happen to a token, besides being dropped once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// Used once: handled, reported as a dead letter, or handed back.
    Event,
    /// Its producer may still give up. It is an `Event` once the send has returned `Ok`.
    Offer,
    /// The end of an ask or a timer. Used once, unless the actor value that owns it ends first.
    Ending {
        owner: Option<TokenId>,
    },
    /// Kept only while the actor lives.
    Watch(ActorId),
    /// Gone once the engine is quiet.
    Answer,
    /// An actor's value. It is used by a successful start, and then has to be stopped.
    Value {
        parent: Option<TokenId>,
    },
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    Driver,
    Actor(ActorId),
    /// Its token was not made at the moment of sending, so it says nothing about order.
    Unordered,
}

/// Postponed events may be overtaken, but not by each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Plain,
    Postponable,
    /// Through a pool's own queue. Each member gets its share in order.
    Queued,
}

#[derive(Debug)]
struct Entry {
    duty: Duty,
    is_used: bool,
    is_stopped: bool,
    is_dropped: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub handled: u64,
    pub dead_letters: u64,
    pub asks_answered: u64,
    pub asks_failed: u64,
    pub timers_fired: u64,
    pub actor_values: u64,
    pub restarts: u64,
    pub failed_cores: u64,
    pub jobs_from_queues: u64,
    pub notices_postponed: u64,
    pub producers_woken: u64,
    pub producers_gave_up: u64,
    pub open_requests_answered: u64,
    pub open_requests_cut_off: u64,
}

impl Tally {
    fn counters(&mut self) -> [&mut u64; 14] {
        [
            &mut self.handled,
            &mut self.dead_letters,
            &mut self.asks_answered,
            &mut self.asks_failed,
            &mut self.timers_fired,
            &mut self.actor_values,
            &mut self.restarts,
            &mut self.failed_cores,
            &mut self.jobs_from_queues,
            &mut self.notices_postponed,
            &mut self.producers_woken,
            &mut self.producers_gave_up,
            &mut self.open_requests_answered,
            &mut self.open_requests_cut_off,
        ]
    }

    pub fn has_some_of_each(mut self) -> bool {
        self.counters().iter().all(|count| **count > 0)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, mut other: Self) {
        for (sum, count) in self.counters().into_iter().zip(other.counters()) {
            *sum += *count;
        }
    }
}

#[derive(Default)]
pub struct Books {
    entries: Vec<Entry>,
    last_handled: HashMap<(Sender, ActorId, Stream), TokenId>,
    last_value: HashMap<ActorId, TokenId>,
    terminated: HashSet<ActorId>,
    /// From a member to the first of its pool.
    pools: HashMap<ActorId, ActorId>,
    /// Each use and each drop, in order.
    pub history: Vec<TokenId>,
    pub tally: Tally,
    pub letters_for_clerks: u64,
    pub violations: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Books>>);

pub struct Token {
    pub id: TokenId,
    pub panics_when_dropped: bool,
    ledger: Ledger,
}

impl Ledger {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock()
    }

    pub fn check(&self, holds: bool, violation: &str) {
        self.books().check(holds, || violation.to_owned());
    }

    pub fn token(&self, duty: Duty) -> Token {
        let mut books = self.books();
        if let Duty::Value { parent } = duty {
            books.tally.actor_values += 1;
            let is_orphan = parent.is_some_and(|parent| books.has_ended(parent));
            books.check(!is_orphan, || "a child was built after its parent".into());
        }
        books.entries.push(Entry {
            duty,
            is_used: false,
            is_stopped: false,
            is_dropped: false,
        });
        Token {
            id: books.entries.len() - 1,
            panics_when_dropped: false,
            ledger: self.clone(),
        }
    }

    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }
}

impl Token {
    pub fn use_up(&self) {
        let mut books = self.ledger.books();
        books.history.push(self.id);
        books.check_entry(self.id, "used twice", |entry| !entry.is_used);
        books.entries[self.id].is_used = true;
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let mut books = self.ledger.books();
        books.history.push(self.id);
        books.check_entry(self.id, "dropped twice", |entry| !entry.is_dropped);
        books.check_entry(self.id, "dropped too soon", |entry| match entry.duty {
            Duty::Event | Duty::Ending { owner: None } => entry.is_used,
            Duty::Value { .. } => entry.is_used == entry.is_stopped,
            _ => true,
        });
        books.entries[self.id].is_dropped = true;
        drop(books);
        if self.panics_when_dropped && !thread::panicking() {
            planned_panic();
        }
    }
}

impl Books {
    fn check(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds {
            self.violations.push(violation());
        }
    }

    fn check_entry(&mut self, id: TokenId, violation: &str, holds: impl FnOnce(&Entry) -> bool) {
        let entry = &self.entries[id];
        if !holds(entry) {
            self.violations
                .push(format!("{violation}: token {id}, {entry:?}"));
        }
    }

    fn has_ended(&self, value: TokenId) -> bool {
        self.entries[value].is_stopped || self.entries[value].is_dropped
    }

    fn is_alive(&self, actor: ActorId) -> bool {
        let value = self.last_value.get(&actor);
        value.is_some_and(|&value| !self.entries[value].is_dropped)
    }

    fn undropped(&self) -> impl Iterator<Item = (TokenId, &Entry)> {
        let entries = self.entries.iter().enumerate();
        entries.filter(|(_, entry)| !entry.is_dropped)
    }

    pub fn live_values(&self) -> usize {
        self.undropped()
            .filter(|(_, entry)| matches!(entry.duty, Duty::Value { .. }))
            .count()
    }

    pub fn note_pool(&mut self, members: &[ActorId]) {
        self.pools
            .extend(members.iter().map(|&id| (id, members[0])));
    }

    /// Only a pool hands events on.
    pub fn note_destination(&mut self, addressed: ActorId, reached: ActorId) {
        let pool_of = |id| self.pools.get(&id).copied().unwrap_or(id);
        self.check(pool_of(addressed) == pool_of(reached), || {
            format!("an event for {addressed:?} reached {reached:?}")
        });
    }

    pub fn note_arrival(&mut self, event: TokenId, from: Sender, to: ActorId, stream: Stream) {
        self.tally.handled += 1;
        self.tally.jobs_from_queues += u64::from(stream == Stream::Queued);
        let before = self.last_handled.insert((from, to, stream), event);
        self.check(from == Sender::Unordered || before < Some(event), || {
            format!("event {event} came after {before:?}, from {from:?} to {to:?}")
        });
    }

    pub fn note_accepted(&mut self, offer: TokenId) {
        self.check_entry(offer, "accepted, and then lost", |entry| {
            entry.is_used || !entry.is_dropped
        });
        self.entries[offer].duty = Duty::Event;
    }

    pub fn note_turn(&mut self, value: TokenId) {
        self.check_entry(value, "called outside its life", |entry| {
            entry.is_used && !entry.is_stopped
        });
    }

    pub fn note_start(&mut self, value: TokenId, actor: ActorId) {
        let is_free = !self.is_alive(actor) && !self.terminated.contains(&actor);
        self.check(is_free, || {
            format!("{actor:?} started beside its last value, or after `Terminated`")
        });
        self.last_value.insert(actor, value);
    }

    pub fn note_stop(&mut self, value: TokenId) {
        self.note_turn(value);
        self.entries[value].is_stopped = true;
        let parent = Some(value);
        let has_children = self
            .undropped()
            .any(|(_, entry)| entry.duty == Duty::Value { parent });
        self.check(!has_children, || {
            format!("value {value} stopped before its children")
        });
    }

    pub fn note_terminated(&mut self, actor: ActorId) {
        self.check(!self.is_alive(actor), || {
            format!("`Terminated` came while {actor:?} lived")
        });
        self.terminated.insert(actor);
    }

    /// Something that would not be so if the engine were quiet.
    pub fn unfinished_business(&self) -> Option<String> {
        let is_unfinished = |entry: &Entry| match entry.duty {
            Duty::Ending { owner: Some(owner) } if entry.is_dropped => {
                !entry.is_used && !self.has_ended(owner)
            }
            Duty::Event | Duty::Offer | Duty::Answer | Duty::Ending { .. } => !entry.is_dropped,
            Duty::Watch(actor) => !entry.is_dropped && !self.is_alive(actor),
            Duty::Value { .. } | Duty::None => false,
        };
        let id = self.entries.iter().position(is_unfinished)?;
        Some(format!("token {id}, {:?}", self.entries[id]))
    }

    pub fn leftover(&self) -> Option<String> {
        let (id, entry) = self.undropped().next()?;
        Some(format!("token {id}, {entry:?}"))
    }
}
