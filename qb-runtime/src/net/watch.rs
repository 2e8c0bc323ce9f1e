//! A connection's timeouts.

use std::cell::Cell;

use super::ConnOptions;
use crate::outcome::ActorId;
use crate::scheduler::{Core, Time};

/// A deadline that often moves. The alarm is set again only for an earlier one, so it may ring early.
#[derive(Default)]
pub struct Watch {
    deadline: Cell<Option<Time>>,
    alarm: Cell<Option<(ActorId, Time)>>,
}

impl Watch {
    pub fn set(&self, deadline: Option<Time>) {
        self.deadline.set(deadline);
    }

    /// Returns whether the deadline has passed. If not, `ring` is called by then.
    pub fn has_expired(&self, core: &Core, ring: impl FnOnce(&Core) + 'static) -> bool {
        let Some(deadline) = self.deadline.get() else {
            return false;
        };
        let covers = |(alarm, rings_at)| rings_at <= deadline && core.slot(alarm).is_some();
        if self.alarm.get().is_some_and(covers) {
            return false;
        }
        self.cancel_alarm(core);
        let now = core.shared.clock.now();
        if now < deadline {
            let (alarm, _) = core.call_after(deadline.since(now), ring);
            self.alarm.set(Some((alarm, deadline)));
        }
        now >= deadline
    }

    pub fn cancel_alarm(&self, core: &Core) {
        if let Some((alarm, _)) = self.alarm.take() {
            core.remove(alarm);
        }
    }
}

/// Since when a connection has been waiting for its peer. Time that its owner takes does not count.
#[derive(Clone, Copy, Default)]
pub struct Hunger {
    for_frame: Option<Time>,
    for_rest_of_frame: Option<Time>,
}

impl Hunger {
    /// The codec needs more input. Returns until when the peer may take.
    pub fn deadline(&mut self, core: &Core, options: &ConnOptions, has_part: bool) -> Option<Time> {
        let now = || core.shared.clock.now();
        let idle = options
            .idle_timeout
            .map(|limit| self.for_frame.get_or_insert_with(now).after(limit));
        let frame = options
            .frame_timeout
            .filter(|_| has_part)
            .map(|limit| self.for_rest_of_frame.get_or_insert_with(now).after(limit));
        idle.into_iter().chain(frame).min()
    }
}
