//! How actors ended, for those who ask a little too late.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{Core, Refusal};
use crate::outcome::{ActorId, Exit};

/// A core remembers this many ordinary stops, and as many other exits.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct Tombstones {
    /// A ring that is cheap to write and rarely searched.
    stopped: Vec<ActorId>,
    stops: usize,
    others: FxHashMap<ActorId, Exit>,
    others_by_age: VecDeque<ActorId>,
}

impl Tombstones {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn add(&mut self, id: ActorId, exit: &Exit) {
        if !matches!(exit, Exit::Stopped) {
            return self.add_other(id, exit);
        }
        match self.stopped.get_mut(self.stops % REMEMBERED) {
            Some(oldest) => *oldest = id,
            None => self.stopped.push(id),
        }
        self.stops = self.stops.wrapping_add(1);
    }

    #[cold]
    fn add_other(&mut self, id: ActorId, exit: &Exit) {
        self.others.insert(id, exit.clone());
        self.others_by_age.push_back(id);
        if self.others_by_age.len() > REMEMBERED
            && let Some(oldest) = self.others_by_age.pop_front()
        {
            // The last clone of a failure drops the user's error, which must not run under this borrow.
            let forgotten = self.others.remove(&oldest);
            if matches!(forgotten, Some(Exit::Failed(_))) {
                super::errand(id, move |_| drop(forgotten));
            }
        }
    }
}

impl Core {
    pub(super) fn exit_of_dead(&self, id: ActorId) -> Exit {
        let tombstones = self.tombstones.borrow();
        let remembered = tombstones.others.get(&id).cloned();
        let stopped = || tombstones.stopped.contains(&id).then_some(Exit::Stopped);
        remembered
            .or_else(stopped)
            .or_else(|| self.cause_of_death.get().cloned().map(Exit::Failed))
            .unwrap_or(Exit::Gone)
    }

    pub(super) fn refusal_for_dead(&self, id: ActorId) -> Refusal {
        let own = self
            .tombstones
            .borrow()
            .others
            .get(&id)
            .and_then(Exit::failure)
            .cloned();
        Refusal::after(
            &own.or_else(|| self.cause_of_death.get().cloned())
                .map_or(Exit::Gone, Exit::Failed),
        )
    }
}
