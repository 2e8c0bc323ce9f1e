//! Where a restart is decided: `Supervision::decide` applies one actor's `Restart` policy to its failure.
//!
//! `scheduler/lifecycle/failure.rs` asks it, and `scheduler/lifecycle/restart.rs` carries the restart out.
//! The supervisor lives on its actor's core, so a restart needs no other core.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::mem;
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

/// An actor's place among its siblings. It is taken on the spawning thread, so that ranks follow the order of spawning.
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

/// `construct` puts a new value in the slot.
pub fn supervisor(
    policy: Restart,
    membership: Membership,
    construct: impl FnMut(&CoreSlot) + 'static,
) -> Rc<dyn Supervisor> {
    Rc::new(PolicySupervisor {
        supervision: Supervision::new(policy, membership),
        construct: RefCell::new(construct),
    })
}

struct PolicySupervisor<F> {
    supervision: Supervision,
    construct: RefCell<F>,
}

impl<F: FnMut(&CoreSlot)> Supervisor for PolicySupervisor<F> {
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool {
        self.supervision.decide(core, id, failure)
    }

    fn set_delay(&self, delay: Duration) {
        self.supervision.history().next_delay = delay;
    }

    fn build(&self, core: &Core, id: ActorId, slot: &CoreSlot) {
        self.supervision.before_build(core, id, slot);
        core.build(id, slot, &mut || self.construct.borrow_mut()(slot));
    }

    fn take_delay(&self) -> Duration {
        mem::take(&mut self.supervision.history().next_delay)
    }

    fn task_limit(&self) -> Option<Duration> {
        self.supervision.config.policy.watchdog
    }

    fn restarts(&self) -> u64 {
        let history = self.supervision.history.get();
        history.map_or(0, |history| history.borrow().rebuilds)
    }

    fn core_failed(&self, core: &Core, id: ActorId, cause: &Failure) {
        self.supervision.give_up(core, id, cause);
    }
}

/// Three words, because most supervised actors never fail.
struct Supervision {
    config: Rc<Config>,
    rank: u64,
    history: OnceCell<Box<RefCell<History>>>,
}

/// Shared by siblings that are spawned one after the other under the same policy.
struct Config {
    policy: Restart,
    group: Arc<RestartGroup>,
}

#[derive(Default)]
struct History {
    /// The restarts within the window, oldest first.
    restarts: VecDeque<Time>,
    failures_in_a_row: u32,
    rebuilds: u64,
    built_at: Time,
    next_delay: Duration,
    /// The event whose failure the coming restart is for.
    failed_on: Option<String>,
}

impl Supervision {
    fn new(policy: Restart, Membership { group, rank }: Membership) -> Self {
        thread_local!(static LAST_CONFIG: Cell<std::rc::Weak<Config>> = const { Cell::new(std::rc::Weak::new()) });
        let last = LAST_CONFIG
            .try_with(Cell::take)
            .ok()
            .and_then(|config| config.upgrade());
        let same = last.filter(|last| last.policy == policy && Arc::ptr_eq(&last.group, &group));
        let config = same.unwrap_or_else(|| Rc::new(Config { policy, group }));
        _ = LAST_CONFIG.try_with(|last| last.set(Rc::downgrade(&config)));
        Self {
            config,
            rank,
            history: OnceCell::new(),
        }
    }

    fn history(&self) -> std::cell::RefMut<'_, History> {
        self.history.get_or_init(Box::default).borrow_mut()
    }

    /// Returns whether the actor restarts: it does unless that would be one restart too many within the policy's window.
    fn decide(&self, core: &Core, id: ActorId, failure: &Failure) -> bool {
        let (policy, now) = (&self.config.policy, core.shared().clock.now());
        let mut history = self.history();
        while history
            .restarts
            .pop_front_if(|&mut then| now.since(then) >= policy.window)
            .is_some()
        {}
        if !policy.restarts || history.restarts.len() >= policy.limit as usize {
            drop(history);
            self.give_up(core, id, failure);
            return false;
        }
        history.restarts.push_back(now);
        // The backoff grows with each failure, and starts short again once a value has lived for a whole window.
        let had_recovered = now.since(history.built_at) >= policy.window;
        history.failures_in_a_row = if had_recovered {
            1
        } else {
            history.failures_in_a_row.saturating_add(1)
        };
        let delay = policy.backoff.map_or(Duration::ZERO, |backoff| {
            backoff.delay(history.failures_in_a_row)
        });
        history.next_delay = delay;
        history.failed_on = failure.event().map(str::to_owned);
        drop(history);
        self.restart_siblings(id, delay);
        true
    }

    /// Siblings that are within the policy's scope restart too, after the same delay.
    fn restart_siblings(&self, id: ActorId, delay: Duration) {
        let first_rank = match self.config.policy.scope {
            RestartScope::OneForOne => return,
            RestartScope::OneForAll => 0,
            RestartScope::RestForOne => self.rank,
        };
        for sibling in self
            .config
            .group
            .take_from(first_rank)
            .filter(|&sibling| sibling != id)
        {
            run_now_or_on_core_of(sibling, move |core| {
                if let Some(core) = core {
                    core.defer(Deferred::Restart(sibling, delay));
                }
            });
        }
    }

    /// The actor ends for good. To escalate is to fail its parent, or to put the failure in the report if it has none.
    fn give_up(&self, core: &Core, id: ActorId, failure: &Failure) {
        if self.config.policy.give_up == GiveUp::Stop {
            return;
        }
        let Some(parent) = core
            .slots()
            .get(id)
            .and_then(|slot| core.slots().parent_of(slot))
        else {
            return core.shared().add_to_report(failure.clone());
        };
        let (group, failure) = (self.config.group.clone(), failure.clone());
        run_on_live_core_of(parent, move |core| {
            // A parent that has restarted since has another group, and is not to blame.
            let extension = core.slots().get(parent).and_then(CoreSlot::extension);
            if extension.is_some_and(|extension| extension.links().has_restart_group(&group)) {
                core.fail(parent, Cause::error(Box::new(failure)));
            }
        });
    }

    fn before_build(&self, core: &Core, id: ActorId, slot: &CoreSlot) {
        if slot.state().is_down() {
            self.history().rebuilds += 1;
            self.history().built_at = core.shared().clock.now();
            let (actor, event) = (core.name_of(slot), self.history().failed_on.take());
            tracing::warn!(target: "qb", actor = &*actor, %id, core = core.index(), event, "actor restarted");
            core.shared().observe(|| TraceEvent::Restart(id));
        }
        if self.config.policy.restarts {
            self.config.group.insert(self.rank, id);
        }
        if let Some(check) = self.config.policy.health_check {
            health::check_later(core, id, check);
        }
    }
}

impl Drop for Supervision {
    fn drop(&mut self) {
        self.config.group.remove(self.rank);
    }
}
