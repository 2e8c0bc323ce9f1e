//! One supervised actor's policy at work. It lives on that actor's core, so a restart needs no other core.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{GiveUp, Restart, RestartScope, health};
use crate::outcome::{ActorId, Cause, Exit, Failure};
use crate::scheduler::{Chore, Core, Family, Phase, Sighting, Slot, Supervisor, Time, errand};

/// An actor's place among its siblings, which it leaves when this is dropped.
pub struct Membership {
    family: Arc<Family>,
    rank: u64,
}

impl Membership {
    pub fn join(family: Arc<Family>, id: ActorId, policy: Restart) -> Self {
        static NEXT_RANK: AtomicU64 = AtomicU64::new(0);
        let rank = NEXT_RANK.fetch_add(1, Ordering::Relaxed);
        if policy.restarts {
            family.lock().insert(rank, id);
        }
        Self { family, rank }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.family.lock().remove(&self.rank);
    }
}

/// Puts a new value in the slot.
pub type Construct = Box<dyn FnMut(&Slot)>;

pub struct Guardian {
    policy: Restart,
    membership: Membership,
    construct: RefCell<Construct>,
    /// The restarts within the window, oldest first.
    restarts: RefCell<VecDeque<Time>>,
    failures_in_a_row: Cell<u32>,
    built_at: Cell<Time>,
    next_delay: Cell<Duration>,
    /// The event whose failure the coming restart is for.
    failed_on: Cell<Option<String>>,
}

impl Guardian {
    pub fn install(slot: &Slot, policy: Restart, membership: Membership, construct: Construct) {
        let guardian = Rc::new(Self {
            policy,
            membership,
            construct: RefCell::new(construct),
            restarts: RefCell::default(),
            failures_in_a_row: Cell::new(0),
            built_at: Cell::default(),
            next_delay: Cell::default(),
            failed_on: Cell::default(),
        });
        slot.ensure_extra().supervisor.replace(Some(guardian));
    }

    /// Counts a restart now, if the limit allows one.
    fn claim_restart(&self, now: Time) -> bool {
        let mut restarts = self.restarts.borrow_mut();
        while restarts
            .pop_front_if(|&mut then| now.since(then) >= self.policy.window)
            .is_some()
        {}
        let is_allowed = self.policy.restarts && restarts.len() < self.policy.limit as usize;
        if is_allowed {
            restarts.push_back(now);
        }
        is_allowed
    }

    fn restart_siblings(&self, core: &Core, id: ActorId, delay: Duration) {
        let first_rank = match self.policy.scope {
            RestartScope::OneForOne => return,
            RestartScope::OneForAll => 0,
            RestartScope::RestForOne => self.membership.rank,
        };
        let siblings: Vec<_> = self
            .membership
            .family
            .lock()
            .range(first_rank..)
            .map(|(_, &sibling)| sibling)
            .collect();
        for sibling in siblings.into_iter().filter(|&sibling| sibling != id) {
            if sibling.port() == core.port.number {
                core.add_chore(Chore::Restart(sibling, delay));
            } else {
                errand(sibling, move |core| {
                    core.into_iter()
                        .for_each(|core| core.add_chore(Chore::Restart(sibling, delay)))
                });
            }
        }
    }

    fn give_up(&self, core: &Core, id: ActorId, failure: &Failure) {
        if self.policy.give_up == GiveUp::Stop {
            return;
        }
        let Some(parent) = core.slot(id).and_then(|slot| core.parent_of(slot)) else {
            return core.shared.add_to_report(failure.clone());
        };
        let (family, failure) = (self.membership.family.clone(), failure.clone());
        errand(parent, move |core| {
            // A parent that has restarted since has other children.
            if let Some(core) = core
                && let Some(extra) = core.slot(parent).and_then(Slot::extra)
                && extra
                    .family
                    .borrow()
                    .as_ref()
                    .is_some_and(|current| Arc::ptr_eq(current, &family))
            {
                core.fail(parent, Cause::error(Box::new(failure)));
            }
        });
    }
}

impl Supervisor for Guardian {
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool {
        let now = core.shared.clock.now();
        if !self.claim_restart(now) {
            self.give_up(core, id, failure);
            return false;
        }
        let had_recovered = now.since(self.built_at.get()) >= self.policy.window;
        self.failures_in_a_row.set(if had_recovered {
            1
        } else {
            self.failures_in_a_row.get().saturating_add(1)
        });
        let delay = self.policy.backoff.map_or(Duration::ZERO, |backoff| {
            backoff.delay(self.failures_in_a_row.get())
        });
        self.next_delay.set(delay);
        self.failed_on.set(failure.event().map(str::to_owned));
        self.restart_siblings(core, id, delay);
        true
    }

    fn set_delay(&self, delay: Duration) {
        self.next_delay.set(delay);
    }

    fn build(&self, core: &Core, id: ActorId, slot: &Slot) {
        if slot.phase.get() == Phase::Down {
            let (actor, event) = (slot.name(), self.failed_on.take());
            tracing::warn!(target: "qb", actor = &*actor, %id, core = core.index, event, "actor restarted");
            core.shared.observe(|| Sighting::Restart(id));
        }
        self.built_at.set(core.shared.clock.now());
        if let Some(check) = self.policy.health_check {
            health::check_later(core, id, check);
        }
        core.build(id, slot, &mut || self.construct.borrow_mut()(slot));
    }

    fn down(&self, core: &Core, id: ActorId, slot: &Slot) {
        let (delay, extra) = (self.next_delay.take(), slot.ensure_extra());
        if delay.is_zero() {
            // Not at once, so that the siblings on this core stop before any of them starts again.
            errand(id, move |core| {
                core.into_iter().for_each(|core| rebuild(core, id))
            });
        } else if extra.backlog_holds_stop.get() {
            core.add_chore(Chore::End(id, Exit::Stopped));
        } else {
            extra.is_backing_off.set(true);
            let (timer, timer_slot) = core.call_after(delay, move |core| rebuild(core, id));
            core.adopt(id, slot, timer, timer_slot);
        }
    }

    fn stranded(&self, core: &Core, id: ActorId, cause: &Failure) {
        self.give_up(core, id, cause);
    }
}

fn rebuild(core: &Core, id: ActorId) {
    if let Some(slot) = core.slot(id).filter(|slot| slot.phase.get() == Phase::Down)
        && let Some(supervisor) = slot.supervisor()
    {
        slot.ensure_extra().is_backing_off.set(false);
        core.port.vitals.restarts.add(1);
        supervisor.build(core, id, slot);
    }
}
