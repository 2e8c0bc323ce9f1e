//! Back-pressure: when a core, or one actor, has so much waiting that producers must be held back.
//!
//! The core measures its load here and reports it to `Pressure`, which producers ask before they send.

use std::task::Waker;

use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::core::Core;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::Record;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::slots::backlog::Backlog;
use crate::scheduler::transport::inbox::Denied;
use crate::scheduler::transport::lanes::OVERLOAD_SEGMENTS;
use crate::scheduler::transport::port::Port;

/// From this length on, and until it has halved, a backlog holds back the actor's outside producers.
const CONGESTED_LEN: usize = 1024;

impl Port {
    /// For a producer that can wait: the target to put on its event. On `Overloaded`, `waker` hears when to try again.
    pub fn admit(&self, target: ActorId, waker: Option<Waker>) -> Result<ActorId, Denied> {
        self.inbox
            .admit(target, waker, || self.capacities.claim(target))
    }

    /// For a plain send: counts an event against its actor's capacity, or makes a dead letter of it.
    pub(super) fn claim_capacity<'a>(&self, mut record: Record<'a>) -> Option<Record<'a>> {
        if record.info().class == Class::Event {
            let Some(target) = self.capacities.claim(record.route.target) else {
                Rejection::because(DeadLetterReason::Overloaded).apply(record);
                return None;
            };
            record.route.target = target;
        }
        Some(record)
    }
}

impl Core {
    /// The record has stopped waiting.
    #[inline]
    pub(super) fn release_capacity(&self, record: &mut Record<'_>) {
        if record.route.target.is_counted() {
            record.route.target = record.route.target.unmarked();
            if self.port.capacities.release(record.route.target) {
                self.port.inbox.update_pressure(|_| ());
            }
        }
    }

    #[cold]
    pub(in crate::scheduler) fn remove_capacity(&self, id: ActorId) {
        self.port.capacities.remove(id);
        self.port.inbox.update_pressure(|_| ());
        self.update_fast_send();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn update_congestion(&self, id: ActorId, backlog: &Backlog) {
        let limit = if backlog.is_congested() {
            CONGESTED_LEN / 2 + 1
        } else {
            CONGESTED_LEN
        };
        let is_congested = backlog.len() >= limit;
        if backlog.set_congested(is_congested) {
            self.port
                .inbox
                .update_pressure(|pressure| pressure.set_congested(id, is_congested));
        }
    }

    #[inline]
    pub(in crate::scheduler) fn measure_overload(&self) -> bool {
        self.queues.local().segments_in_use() > OVERLOAD_SEGMENTS || self.lanes.is_backed_up()
    }

    #[inline]
    pub(in crate::scheduler) fn update_overload(&self) {
        let is_overloaded = self.measure_overload();
        if self.queues.set_overloaded(is_overloaded) {
            self.port
                .inbox
                .update_pressure(|pressure| pressure.set_core_overloaded(is_overloaded));
        }
    }

    /// While it is, the core reads no sockets, runs no ticks, and holds outside producers back.
    pub fn is_overloaded(&self) -> bool {
        self.queues.is_overloaded()
    }
}
