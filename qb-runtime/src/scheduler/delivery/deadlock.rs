//! Finds async handlers that await each other, and fails one ask of each cycle.
//!
//! A request that waits for a blocked actor names its ask, and the ask names what it holds up: another actor, or another
//! request. A search follows those links from core to core, and looks for cycles once every core has had its say. It runs
//! only after some record has had to wait, so it costs an actor that is never busy nothing.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::core::Core;
use crate::scheduler::lifecycle::state::State;
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::reply_to::ReplyTo;
use crate::scheduler::slots::links::{LifecycleEvent, Links};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Dependent;
use crate::sys::find_cycles;

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// A search begins only at a handler that has run for this long.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// A check looks at this many slots, and then lets the core do something else.
const SLICE: u32 = 8192;
/// An error names this many steps of its cycle.
const MAX_NAMED_STEPS: usize = 8;

#[derive(Default)]
pub struct DeadlockCheck {
    is_armed: Cell<bool>,
}

/// An actor, after the index of its core, so that a seed gives the same order in every run.
type Node = (usize, ActorId);

/// Something that cannot end while `target` is blocked.
#[derive(Clone)]
struct Wait {
    target: Node,
    target_name: Arc<str>,
    what: &'static str,
    /// The job and the leaf of the ask. A parent that waits for its child has none.
    ask: Option<(ActorId, u32)>,
}

struct Edge {
    from: Node,
    /// When the handler of `from` began.
    since: Option<Instant>,
    wait: Wait,
}

#[derive(Default)]
struct Search {
    visited: Mutex<FxHashSet<ActorId>>,
    edges: Mutex<Vec<Edge>>,
}

fn is_blocked(slot: &CoreSlot) -> bool {
    slot.state().has_task() || slot.state().is_ending()
}

impl Core {
    /// Something has begun to wait for an actor, which may close a cycle.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn expect_deadlock_check(&self) {
        if !self.deadlocks.is_armed.get() {
            self.arm_deadlock_check();
        }
    }

    #[cold]
    fn arm_deadlock_check(&self) {
        self.deadlocks.is_armed.set(true);
        self.check_after(CHECK_EVERY, |core| {
            core.deadlocks.is_armed.set(false);
            core.look_for_blocked_actors(0, Arc::default());
        });
    }

    fn look_for_blocked_actors(&self, first: u32, search: Arc<Search>) {
        let now = self.shared.clock.now_as_instant();
        for index in first..first + SLICE {
            let Some(slot) = self.slots.at(index) else {
                return;
            };
            if !is_blocked(slot) {
                continue;
            } else if self
                .task_began(slot)
                .is_some_and(|began| now - began < SUSPECT_AFTER)
            {
                if slot
                    .extension()
                    .is_some_and(|extension| extension.is_waited_for())
                {
                    self.expect_deadlock_check();
                }
            } else {
                search.visit(self, slot);
            }
        }
        self.check_after(Duration::ZERO, move |core| {
            core.look_for_blocked_actors(first + SLICE, search)
        });
    }

    fn task_began(&self, slot: &CoreSlot) -> Option<Instant> {
        self.shared
            .clock
            .instant(slot.extension()?.task.describe()?.0)
    }

    /// The asks that wait for the actor, each with what it has asked for.
    fn asks_waiting_for(&self, slot: &CoreSlot) -> Vec<(&'static str, ReplyTo)> {
        let mut asks = Vec::new();
        if let Some(extension) = slot.extension() {
            extension.backlog.extract(&mut |record| {
                let asker = record.asker();
                if asker.job().is_some() {
                    asks.push((record.info().event().unwrap_or("a request"), asker));
                }
                false
            });
            let waiters = extension.existing_links().map(Links::waiters);
            asks.extend(
                waiters
                    .into_iter()
                    .flatten()
                    .map(|(_, (event, asker))| match event {
                        LifecycleEvent::Started => ("started()", asker),
                        LifecycleEvent::Stopped => ("stopped()", asker),
                    }),
            );
        }
        asks
    }

    /// Takes the request of `ask` away from its target, if it is still waiting there, so that it has no effect later.
    fn break_deadlock(&self, target: ActorId, ask: (ActorId, u32), why: String) {
        let Some(extension) = self
            .slots
            .get(target)
            .filter(|slot| is_blocked(slot))
            .and_then(CoreSlot::extension)
        else {
            return;
        };
        let error = AskError::explained(AskErrorKind::WouldDeadlock, why);
        if let Some(links) = extension.existing_links() {
            for (ticket, (_, asker)) in links.waiters() {
                if asker.job() == Some(ask) {
                    links.remove_waiter(ticket);
                    asker.fail(error.clone());
                }
            }
        }
        let taken = extension
            .backlog
            .extract(&mut |record| record.asker().job() == Some(ask));
        let why = Rejection::because(DeadLetterReason::WouldDeadlock).with_error(error);
        self.reject_taken(target, &extension.backlog, &taken, &why);
        // Another cycle may share an actor with this one.
        self.expect_deadlock_check();
    }
}

impl Search {
    /// Follows everything that waits for this blocked actor.
    fn visit(self: &Arc<Self>, core: &Core, slot: &CoreSlot) {
        let id = core.slots.id_of(slot);
        let (asks, parent) = (
            core.asks_waiting_for(slot),
            core.slots.parent_of(slot).filter(|_| !slot.is_managed()),
        );
        if asks.is_empty() && parent.is_none() || !self.visited.lock().insert(id) {
            return;
        }
        let target_name = core.name_of(slot);
        let wait = |what, ask| Wait {
            target: (core.index, id),
            target_name: target_name.clone(),
            what,
            ask,
        };
        for (what, asker) in asks {
            self.follow(&asker, wait(what, asker.job()));
        }
        if let Some(parent) = parent {
            let (search, wait) = (self.clone(), wait("the end", None));
            run_on_live_core_of(parent, move |core| {
                let is_waiting_for_children =
                    |slot: &&CoreSlot| matches!(slot.state(), State::Stopping | State::Dropping);
                if let Some(slot) = core.slots.get(parent).filter(is_waiting_for_children) {
                    search.add(core, slot, wait);
                }
            });
        }
    }

    fn follow(self: &Arc<Self>, asker: &ReplyTo, wait: Wait) {
        let Some((job, _)) = asker.job().filter(|_| !asker.is_closed()) else {
            return;
        };
        let search = self.clone();
        run_on_live_core_of(job, move |core| {
            match core
                .slots
                .get(job)
                .and_then(|slot| (slot.vtable().dependent)(slot))
            {
                Some(Dependent::Request(asker)) => search.follow(&asker, wait),
                Some(Dependent::Actor(actor)) => {
                    if let Some(slot) = core.slots.get(actor).filter(|slot| is_blocked(slot)) {
                        search.add(core, slot, wait);
                    }
                }
                None => {}
            }
        });
    }

    fn add(self: &Arc<Self>, core: &Core, waiting: &CoreSlot, wait: Wait) {
        let (from, since) = (
            (core.index, core.slots.id_of(waiting)),
            core.task_began(waiting),
        );
        self.edges.lock().push(Edge { from, since, wait });
        if !self.visited.lock().contains(&from.1) {
            self.visit(core, waiting);
        }
    }
}

/// Every link has been followed.
impl Drop for Search {
    fn drop(&mut self) {
        let mut edges = mem::take(self.edges.get_mut());
        edges.sort_by_key(|edge| (edge.from, edge.wait.target, edge.wait.ask));
        let pairs: Vec<_> = edges
            .iter()
            .map(|edge| (edge.from, edge.wait.target))
            .collect();
        for cycle in find_cycles(&pairs, usize::MAX) {
            let next = cycle.iter().cycle().skip(1);
            let edge_of = |(&from, &to)| &edges[pairs.partition_point(|&pair| pair < (from, to))];
            let mut cycle: Vec<_> = cycle.iter().zip(next).map(edge_of).collect();
            // The youngest handler has done the least. Every search that finds the cycle chooses the same.
            let age = |&place: &usize| {
                (
                    cycle[place].wait.ask.is_some(),
                    cycle[place].since,
                    cycle[place].from,
                )
            };
            let victim = (0..cycle.len()).max_by_key(age).unwrap_or(0);
            cycle.rotate_left(victim);
            if let Wait {
                target: (_, target),
                ask: Some(ask),
                ..
            } = cycle[0].wait
            {
                let why = describe(&cycle);
                run_on_live_core_of(target, move |core| core.break_deadlock(target, ask, why));
            }
        }
    }
}

fn describe(cycle: &[&Edge]) -> String {
    let step = |edge: &&Edge| format!("awaits {} of {}", edge.wait.what, edge.wait.target_name);
    let mut steps: Vec<_> = cycle.iter().take(MAX_NAMED_STEPS).map(step).collect();
    if cycle.len() > MAX_NAMED_STEPS {
        steps.push(format!(
            "leads back through {} more",
            cycle.len() - MAX_NAMED_STEPS
        ));
    }
    format!(
        "would deadlock: {} {}; in one of these handlers, return the ask or use `.on_reply` in place of `.await`",
        cycle[cycle.len() - 1].wait.target_name,
        steps.join(", which ")
    )
}
