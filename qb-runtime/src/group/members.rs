//! Which members of a pool can take work, and which one gets the events of a member that is given up.
//!
//! The members form a ring. A member's waiting events and its keys both go to the next one on it, so they stay together.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::outcome::{ActorId, Failure};
use crate::scheduler::{Core, CoreSlot, Supervisor, run_on_live_core_of};

/// From best to worst.
#[derive(Clone, Copy)]
pub enum MemberState {
    Up,
    /// Waiting out a backoff.
    Down,
    /// Told to stop. It may still fail and be given up.
    Stopping,
    Gone,
}

pub struct Members {
    /// Each state is written from its member's core.
    members: Box<[(ActorId, AtomicU8)]>,
    /// The members whose events are redirected. Redirects are chosen under this lock, so they never form a circle.
    given_up: Mutex<Vec<ActorId>>,
    /// The pool's owner is stopping, and waits for the jobs that are left.
    is_draining: AtomicBool,
}

impl Members {
    pub fn new(members: impl Iterator<Item = ActorId>) -> Self {
        let up = |id| (id, AtomicU8::new(MemberState::Up as u8));
        Self {
            members: members.map(up).collect(),
            given_up: Mutex::default(),
            is_draining: AtomicBool::new(false),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = ActorId> {
        self.members.iter().map(|(id, _)| *id)
    }

    /// Returns `false` if it had begun already.
    pub fn begin_draining(&self) -> bool {
        !self.is_draining.swap(true, Ordering::Relaxed)
    }

    pub fn is_at_least(&self, index: usize, state: MemberState) -> bool {
        self.members[index].1.load(Ordering::Relaxed) <= state as u8
    }

    /// The first member on the ring, from `start` on, whose state is at least this good.
    pub fn first_from(&self, start: usize, state: MemberState) -> Option<usize> {
        (start..self.members.len())
            .chain(0..start)
            .find(|&index| self.is_at_least(index, state))
    }

    fn set(&self, index: usize, state: MemberState) {
        let cell = &self.members[index].1;
        cell.store(state as u8, Ordering::Relaxed);
    }

    /// Like `set`, but a member that has been told to stop is never routed to again.
    fn update(&self, index: usize, state: MemberState) {
        if self.is_at_least(index, MemberState::Down) {
            self.set(index, state);
        }
    }

    fn give_up(&self, index: usize, core: &Core) {
        let mut given_up = self.given_up.lock();
        if self.is_at_least(index, MemberState::Stopping) {
            self.set(index, MemberState::Gone);
            given_up.extend(self.redirect(index, MemberState::Down, core));
        }
    }

    /// Gives the member up if another is up to take its events.
    fn hand_over(&self, index: usize, core: &Core) -> bool {
        let mut given_up = self.given_up.lock();
        let member = self.redirect(index, MemberState::Up, core);
        if member.is_some() {
            self.set(index, MemberState::Gone);
        }
        given_up.extend(member);
        member.is_some()
    }

    /// Sends the member's events to the next one that is at least in this state. Returns the member's id if there is one.
    fn redirect(&self, index: usize, at_least: MemberState, core: &Core) -> Option<ActorId> {
        let successor = self
            .first_from(index, at_least)
            .filter(|&successor| successor != index)?;
        core.set_redirect(self.members[index].0, Some(self.members[successor].0));
        Some(self.members[index].0)
    }

    /// Once the last member has ended, the cores need not remember any redirect.
    fn leave(&self, index: usize) {
        let mut given_up = self.given_up.lock();
        self.set(index, MemberState::Gone);
        if given_up.is_empty() || self.first_from(index, MemberState::Stopping).is_some() {
            return;
        }
        let members = std::mem::take(&mut *given_up);
        drop(given_up);
        for id in members {
            run_on_live_core_of(id, move |core| core.set_redirect(id, None));
        }
    }
}

/// Marks its member as gone when dropped.
pub struct MemberGuard(pub Arc<Members>, pub usize);

impl Drop for MemberGuard {
    fn drop(&mut self) {
        self.0.leave(self.1);
    }
}

/// Wraps a member's supervisor, and keeps the member's state in step with what it decides.
pub struct MemberSupervisor {
    pub supervisor: Rc<dyn Supervisor>,
    pub states: Arc<Members>,
    pub index: usize,
    pub backs_off: bool,
}

impl Supervisor for MemberSupervisor {
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool {
        // Without its pauses, a member that cannot start might be restarted for ever.
        let cannot_start = self.backs_off && self.is_draining() && failure.event().is_none();
        let restarts = !cannot_start && self.supervisor.failed(core, id, failure);
        if !restarts {
            self.states.give_up(self.index, core);
        } else if self.backs_off {
            self.states.update(self.index, MemberState::Down);
        }
        restarts
    }

    fn set_delay(&self, delay: Duration) {
        if !delay.is_zero() {
            self.states.update(self.index, MemberState::Down);
        }
        self.supervisor.set_delay(delay);
    }

    fn build(&self, core: &Core, id: ActorId, slot: &CoreSlot) {
        self.states.update(self.index, MemberState::Up);
        self.supervisor.build(core, id, slot);
    }

    fn take_delay(&self) -> Duration {
        self.supervisor.take_delay()
    }

    fn task_limit(&self) -> Option<Duration> {
        self.supervisor.task_limit()
    }

    fn restarts(&self) -> u64 {
        self.supervisor.restarts()
    }

    fn stopping(&self) {
        self.states.update(self.index, MemberState::Stopping);
    }

    fn is_draining(&self) -> bool {
        self.states.is_draining.load(Ordering::Relaxed)
    }

    fn hand_over(&self, core: &Core) -> bool {
        self.states.hand_over(self.index, core)
    }

    fn core_failed(&self, core: &Core, id: ActorId, cause: &Failure) {
        self.states.give_up(self.index, core);
        self.supervisor.core_failed(core, id, cause);
    }
}
