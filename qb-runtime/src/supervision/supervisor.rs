//! Where a restart is decided: `PolicySupervisor::failed` applies one actor's `Restart` policy to its failure.
//!
//! The supervisor lives on its actor's core, so a restart needs no other core.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::health;
use super::policy::{GiveUp, Restart, RestartScope};
use crate::outcome::{ActorId, Cause, Failure};
use crate::scheduler::{
    Core, CoreSlot, Deferred, RestartGroup, Supervisor, TraceEvent, run_now_or_on_core_of,
    run_on_live_core_of,
};
use crate::sys::Time;

/// An actor's place among its siblings, which it leaves when this is dropped.
pub struct Membership {
    group: Arc<RestartGroup>,
    rank: u64,
}

impl Membership {
    pub fn new(group: Arc<RestartGroup>) -> Self {
        static NEXT_RANK: AtomicU64 = AtomicU64::new(0);
        Self {
            group,
            rank: NEXT_RANK.fetch_add(1, Ordering::Relaxed),
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.group.lock().remove(&self.rank);
    }
}

/// Puts a new value in the slot.
pub type Construct = Box<dyn FnMut(&CoreSlot)>;

pub struct PolicySupervisor {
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

impl PolicySupervisor {
    pub fn new(policy: Restart, membership: Membership, construct: Construct) -> Rc<Self> {
        Rc::new(Self {
            policy,
            membership,
            construct: RefCell::new(construct),
            restarts: RefCell::default(),
            failures_in_a_row: Cell::new(0),
            built_at: Cell::default(),
            next_delay: Cell::default(),
            failed_on: Cell::default(),
        })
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

    fn restart_siblings(&self, id: ActorId, delay: Duration) {
        let first_rank = match self.policy.scope {
            RestartScope::OneForOne => return,
            RestartScope::OneForAll => 0,
            RestartScope::RestForOne => self.membership.rank,
        };
        // Each is listed again when it is rebuilt, so failures that come together cost no more than one.
        let siblings = self.membership.group.lock().split_off(&first_rank);
        for sibling in siblings.into_values().filter(|&sibling| sibling != id) {
            run_now_or_on_core_of(sibling, move |core| {
                if let Some(core) = core {
                    core.defer(Deferred::Restart(sibling, delay));
                }
            });
        }
    }

    fn give_up(&self, core: &Core, id: ActorId, failure: &Failure) {
        if self.policy.give_up == GiveUp::Stop {
            return;
        }
        let Some(parent) = core
            .slots
            .get(id)
            .and_then(|slot| core.slots.parent_of(slot))
        else {
            return core.shared.add_to_report(failure.clone());
        };
        let (group, failure) = (self.membership.group.clone(), failure.clone());
        run_on_live_core_of(parent, move |core| {
            // A parent that has restarted since has another group, and is not to blame.
            let extension = core.slots.get(parent).and_then(CoreSlot::extension);
            if extension.is_some_and(|extension| extension.links().has_restart_group(&group)) {
                core.fail(parent, Cause::error(Box::new(failure)));
            }
        });
    }
}

impl Supervisor for PolicySupervisor {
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
        self.restart_siblings(id, delay);
        true
    }

    fn set_delay(&self, delay: Duration) {
        self.next_delay.set(delay);
    }

    fn build(&self, core: &Core, id: ActorId, slot: &CoreSlot) {
        if slot.state().is_down() {
            let (actor, event) = (slot.name(), self.failed_on.take());
            tracing::warn!(target: "qb", actor = &*actor, %id, core = core.index, event, "actor restarted");
            core.shared.observe(|| TraceEvent::Restart(id));
        }
        if self.policy.restarts {
            self.membership
                .group
                .lock()
                .insert(self.membership.rank, id);
        }
        self.built_at.set(core.shared.clock.now());
        if let Some(check) = self.policy.health_check {
            health::check_later(core, id, check);
        }
        core.build(id, slot, &mut || self.construct.borrow_mut()(slot));
    }

    fn take_delay(&self) -> Duration {
        self.next_delay.take()
    }

    fn task_limit(&self) -> Option<Duration> {
        self.policy.watchdog
    }

    fn core_failed(&self, core: &Core, id: ActorId, cause: &Failure) {
        self.give_up(core, id, cause);
    }
}
