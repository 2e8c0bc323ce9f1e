//! What a core remembers of actors that have ended, for records and questions that come late.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::outcome::{ActorId, Exit, Failure};

/// A core remembers this many ordinary stops, and as many other exits.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct Tombstones {
    exits: RefCell<Exits>,
    redirects: RefCell<FxHashMap<ActorId, ActorId>>,
    core_failure: OnceCell<Failure>,
}

#[derive(Default)]
struct Exits {
    /// A ring that is cheap to write and rarely searched.
    stopped: Vec<ActorId>,
    stops: usize,
    others: FxHashMap<ActorId, Exit>,
    others_by_age: VecDeque<ActorId>,
}

impl Exits {
    #[cold]
    fn add_other(&mut self, id: ActorId, exit: &Exit) -> Option<Failure> {
        self.others.insert(id, exit.clone());
        self.others_by_age.push_back(id);
        if self.others_by_age.len() <= REMEMBERED {
            return None;
        }
        match self.others.remove(&self.others_by_age.pop_front()?)? {
            Exit::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl Tombstones {
    /// Returns a failure that is forgotten to make room. Dropping it may run the `Drop` of a user's error.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn add(&self, id: ActorId, exit: &Exit) -> Option<Failure> {
        let exits = &mut *self.exits.borrow_mut();
        if !matches!(exit, Exit::Stopped) {
            return exits.add_other(id, exit);
        }
        match exits.stopped.get_mut(exits.stops % REMEMBERED) {
            Some(oldest) => *oldest = id,
            None => exits.stopped.push(id),
        }
        exits.stops = exits.stops.wrapping_add(1);
        None
    }

    pub fn exit_of(&self, id: ActorId) -> Exit {
        let exits = self.exits.borrow();
        let stopped = || exits.stopped.contains(&id).then_some(Exit::Stopped);
        let with_core = || self.core_failure().cloned().map(Exit::Failed);
        exits
            .others
            .get(&id)
            .cloned()
            .or_else(stopped)
            .or_else(with_core)
            .unwrap_or(Exit::Gone)
    }

    /// The failure that ended the actor, or else its core. It does not search the ring of stops.
    pub fn failure_of(&self, id: ActorId) -> Option<Failure> {
        let exits = self.exits.borrow();
        exits
            .others
            .get(&id)
            .and_then(Exit::failure)
            .or(self.core_failure())
            .cloned()
    }

    /// What stopped the whole core, if anything has.
    #[inline]
    pub fn core_failure(&self) -> Option<&Failure> {
        self.core_failure.get()
    }

    /// Returns `false` if the core had failed before.
    pub fn set_core_failure(&self, failure: &Failure) -> bool {
        self.core_failure.set(failure.clone()).is_ok()
    }

    /// The actor that gets the events which `id` cannot take.
    pub fn redirect_of(&self, id: ActorId) -> Option<ActorId> {
        self.redirects.borrow().get(&id).copied()
    }

    pub fn set_redirect(&self, from: ActorId, to: Option<ActorId>) {
        let mut redirects = self.redirects.borrow_mut();
        match to {
            Some(to) => redirects.insert(from, to),
            None => redirects.remove(&from),
        };
    }
}
