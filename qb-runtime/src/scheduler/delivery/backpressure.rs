//! Back-pressure: when a core, or one actor, has so much waiting that producers must be held back.
//!
//! The core measures its load here and reports it to `Pressure`, which producers ask before they send.

use std::task::{Poll, Waker};

use super::pressure::{Demand, Pause, Ticket};
use crate::outcome::{ActorId, DeadLetterReason};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::Record;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::slots::backlog::Backlog;
use crate::scheduler::transport::inbox::Closed;
use crate::scheduler::transport::lanes::OVERLOAD_SEGMENTS;
use crate::scheduler::transport::port::Port;

/// From this length on, and until it has halved, a backlog holds back the actor's outside producers.
const CONGESTED_LEN: usize = 1024;

/// A producer's wait for room. Dropping it gives its place in the queue to the next.
pub struct Admission {
    demand: Demand,
    ticket: Option<Ticket>,
}

impl Admission {
    pub fn new(demand: Demand) -> Self {
        Self {
            demand,
            ticket: None,
        }
    }

    /// The target to put on the event, which must then be sent.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<ActorId, Closed>> {
        let (inbox, has_waited) = (
            &Port::of(self.demand.sink.actor).inbox,
            self.ticket.is_some(),
        );
        let polled = inbox.poll_admit(self.demand, &mut self.ticket, waker);
        // A core's event does not pass through the inbox, so the room that was set aside there goes to the next producer.
        if has_waited && polled.is_ready() && Current::with(|core| core.is_some()) {
            inbox.update_pressure(|_| ());
        }
        polled
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            Port::of(self.demand.sink.actor)
                .inbox
                .cancel(self.demand, ticket);
        }
    }
}

impl Port {
    /// For a plain send: counts an event against its actor's capacity, or makes a dead letter of it.
    #[inline]
    pub(super) fn claim_capacity<'a>(&self, mut record: Record<'a>) -> Option<Record<'a>> {
        if !self.inbox.capacities.is_empty() && record.info().class == Class::Event {
            let Some(target) = self.inbox.capacities.claim(record.route.target) else {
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn release_capacity(&self, record: &mut Record<'_>) {
        if record.route.target.is_counted() {
            let target = record.route.target.unmarked();
            record.route.target = target;
            if self.port.inbox.capacities.release_local(target) {
                self.wake_producers_of(target);
            }
        }
    }

    #[cold]
    fn wake_producers_of(&self, actor: ActorId) {
        self.port
            .inbox
            .update_pressure(|pressure| pressure.actor_may_have_room(actor));
    }

    #[cold]
    pub(in crate::scheduler) fn remove_capacity(&self, id: ActorId) {
        self.port.inbox.capacities.remove(id);
        self.wake_producers_of(id);
        self.update_fast_send();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn update_congestion(&self, id: ActorId, backlog: &Backlog) {
        let limit = if backlog.is_congested() {
            CONGESTED_LEN / 2 + 1
        } else {
            CONGESTED_LEN
        };
        self.set_congested(id, backlog, backlog.len() >= limit);
    }

    pub(in crate::scheduler) fn end_congestion(&self, id: ActorId, backlog: &Backlog) {
        self.set_congested(id, backlog, false);
    }

    #[inline]
    fn set_congested(&self, id: ActorId, backlog: &Backlog, is_congested: bool) {
        if backlog.set_congested(is_congested) {
            self.port.inbox.update_pressure(|pressure| {
                pressure.set_paused(id, Pause::LongBacklog, is_congested)
            });
        }
    }

    #[inline]
    pub(in crate::scheduler) fn measure_overload(&self) -> bool {
        self.queues.local().segments_in_use() > OVERLOAD_SEGMENTS || self.lanes.is_backed_up()
    }

    #[inline]
    pub fn update_overload(&self) {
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
