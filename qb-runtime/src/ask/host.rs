//! What an ask that runs outside the cores has in place of a core: a mailbox for replies, and its own deadlines.

use std::sync::Arc;
use std::time::Duration;

use crate::outcome::{ActorId, Cause, Failure};
use crate::scheduler::{ReplyMailbox, Shared};
use crate::sys::{Clock, DeadlineQueue, Executor, REAL_CLOCK, Time};

pub struct ExternalHost {
    pub mailbox: Arc<ReplyMailbox>,
    pub home: Option<HomeCore>,
    pub simulation: Option<Arc<Executor>>,
    /// Those of cancelled timers stay until they pass, and then signal nobody.
    deadlines: DeadlineQueue<u32>,
}

/// The core of the ask's first target, where it is counted.
pub struct HomeCore {
    pub engine: Arc<Shared>,
    core: usize,
}

impl HomeCore {
    fn count_on(near: ActorId) -> Option<Self> {
        let (engine, core) = Shared::of(near)?;
        engine.ports[core].metrics.external_asks.add(1);
        Some(Self { engine, core })
    }

    pub fn failure(&self, cause: Cause) -> Failure {
        Shared::unowned_failure(
            self.engine.ports[self.core].own_id(),
            self.core,
            None,
            cause,
        )
    }
}

impl Drop for HomeCore {
    fn drop(&mut self) {
        self.engine.ports[self.core].metrics.external_asks.add(-1);
    }
}

impl ExternalHost {
    /// `near` is the ask's first target. Time is that of `simulation`, or else that of the target's engine.
    pub fn new(near: Option<ActorId>, simulation: Option<Arc<Executor>>) -> Self {
        let home = near.and_then(HomeCore::count_on);
        let simulation = simulation.or_else(|| home.as_ref()?.engine.simulation.clone());
        Self {
            mailbox: ReplyMailbox::new(near),
            home,
            simulation,
            deadlines: DeadlineQueue::default(),
        }
    }

    pub fn clock(&self) -> &Clock {
        self.simulation
            .as_ref()
            .map_or_else(|| &*REAL_CLOCK, |executor| &executor.clock)
    }

    pub fn add_deadline(&mut self, leaf: u32, delay: Duration) {
        self.deadlines.push(self.clock().now().after(delay), leaf);
    }

    pub fn deadline_count(&self) -> usize {
        self.deadlines.len()
    }

    pub fn next_deadline(&mut self) -> Option<Time> {
        self.deadlines
            .next(|_| true)
            .filter(|&deadline| deadline != Time::NEVER)
    }

    pub fn take_due_leaf(&mut self) -> Option<u32> {
        self.next_deadline()?;
        let now = self.clock().now();
        Some(self.deadlines.pop_due(|| now, |_| true)?.1)
    }
}

impl Drop for ExternalHost {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}
