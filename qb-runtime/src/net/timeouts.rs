//! A connection's timeouts.

use std::cell::Cell;

use super::ConnOptions;
use crate::outcome::ActorId;
use crate::scheduler::Core;
use crate::sys::Time;

/// A deadline that often moves. The timer is set again only for an earlier one, so it may fire early.
#[derive(Default)]
pub struct Timeout {
    deadline: Cell<Option<Time>>,
    timer: Cell<Option<(ActorId, Time)>>,
}

impl Timeout {
    pub fn set(&self, deadline: Option<Time>) {
        self.deadline.set(deadline);
    }

    /// Returns whether the deadline has passed. If not, `on_fire` is called by then.
    pub fn has_expired(&self, core: &Core, on_fire: impl FnOnce(&Core) + 'static) -> bool {
        let Some(deadline) = self.deadline.get() else {
            return false;
        };
        let covers = |(timer, fires_at)| fires_at <= deadline && core.slots().get(timer).is_some();
        if self.timer.get().is_some_and(covers) {
            return false;
        }
        self.cancel_timer(core);
        let now = core.shared().clock.now();
        if now < deadline {
            let (timer, _) = core.call_after(deadline.since(now), on_fire);
            self.timer.set(Some((timer, deadline)));
        }
        now >= deadline
    }

    pub fn cancel_timer(&self, core: &Core) {
        if let Some((timer, _)) = self.timer.take() {
            core.remove(timer);
        }
    }
}

/// Since when a connection has been waiting for its peer. Time that its owner takes does not count.
#[derive(Clone, Copy, Default)]
pub struct ReadWait {
    for_frame: Option<Time>,
    for_rest_of_frame: Option<Time>,
}

impl ReadWait {
    /// The codec needs more input. Returns until when the peer may take.
    pub fn deadline(&mut self, core: &Core, options: &ConnOptions, has_part: bool) -> Option<Time> {
        let now = || core.shared().clock.now();
        if !has_part {
            // What had begun was a TLS record without data.
            self.for_rest_of_frame = None;
        }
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
