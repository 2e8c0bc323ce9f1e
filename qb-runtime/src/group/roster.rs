//! Which members of a pool can take work, and who inherits from one that is given up.
//!
//! The members form a ring. A member's waiting events and its keys both go to the next one on it, so they stay together.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::outcome::{ActorId, Failure};
use crate::scheduler::{Core, Slot, Supervisor, errand};

/// From best to worst.
#[derive(Clone, Copy)]
pub enum Standing {
    Up,
    /// Waiting out a backoff.
    Down,
    Gone,
}

pub struct Roster {
    /// Each standing is written from its member's core.
    members: Box<[(ActorId, AtomicU8)]>,
    /// The members that have an heir. Heirs are chosen under this lock, so they never form a circle.
    given_up: Mutex<Vec<ActorId>>,
}

impl Roster {
    pub fn new(members: impl Iterator<Item = ActorId>) -> Self {
        let up = |id| (id, AtomicU8::new(Standing::Up as u8));
        Self {
            members: members.map(up).collect(),
            given_up: Mutex::default(),
        }
    }

    pub fn is_at_least(&self, index: usize, standing: Standing) -> bool {
        self.members[index].1.load(Ordering::Relaxed) <= standing as u8
    }

    /// The first member on the ring, from `start` on, whose standing is at least this.
    pub fn first_from(&self, start: usize, standing: Standing) -> Option<usize> {
        (start..self.members.len())
            .chain(0..start)
            .find(|&index| self.is_at_least(index, standing))
    }

    fn set(&self, index: usize, standing: Standing) {
        let cell = &self.members[index].1;
        cell.store(standing as u8, Ordering::Relaxed);
    }

    fn give_up(&self, index: usize, core: &Core) {
        let mut given_up = self.given_up.lock();
        if !self.is_at_least(index, Standing::Down) {
            return;
        }
        self.set(index, Standing::Gone);
        if let Some(heir) = self.first_from(index, Standing::Down) {
            let id = self.members[index].0;
            core.set_heir(id, Some(self.members[heir].0));
            given_up.push(id);
        }
    }

    /// Once the last member has ended, the cores need not remember any heir.
    fn leave(&self, index: usize) {
        let mut given_up = self.given_up.lock();
        self.set(index, Standing::Gone);
        if given_up.is_empty() || self.first_from(index, Standing::Down).is_some() {
            return;
        }
        let members = std::mem::take(&mut *given_up);
        drop(given_up);
        for id in members {
            errand(id, move |core| {
                core.into_iter().for_each(|core| core.set_heir(id, None))
            });
        }
    }
}

/// A member's place on the roster, which it leaves when this is dropped.
pub struct Seat(pub Arc<Roster>, pub usize);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.leave(self.1);
    }
}

/// Tells the roster what a member's supervisor decides.
pub struct Reporter {
    pub supervisor: Rc<dyn Supervisor>,
    pub roster: Arc<Roster>,
    pub index: usize,
    pub backs_off: bool,
}

impl Supervisor for Reporter {
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool {
        let restarts = self.supervisor.failed(core, id, failure);
        if !restarts {
            self.roster.give_up(self.index, core);
        } else if self.backs_off {
            self.roster.set(self.index, Standing::Down);
        }
        restarts
    }

    fn set_delay(&self, delay: Duration) {
        if !delay.is_zero() {
            self.roster.set(self.index, Standing::Down);
        }
        self.supervisor.set_delay(delay);
    }

    fn build(&self, core: &Core, id: ActorId, slot: &Slot) {
        self.roster.set(self.index, Standing::Up);
        self.supervisor.build(core, id, slot);
    }

    fn down(&self, core: &Core, id: ActorId, slot: &Slot) {
        self.supervisor.down(core, id, slot);
    }

    fn stranded(&self, core: &Core, id: ActorId, cause: &Failure) {
        self.roster.give_up(self.index, core);
        self.supervisor.stranded(core, id, cause);
    }
}
