//! From a record to its target: delivered now, kept in the target's backlog, or rejected.

use std::mem::MaybeUninit;

use crate::outcome::ActorId;
use crate::raw::Payload;
use crate::scheduler::core::Core;
use crate::scheduler::lifecycle::stop::final_exit;
use crate::scheduler::message::header::{Class, Info, Route};
use crate::scheduler::message::protocol::{CoreProtocol, Record};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::traced::attach_span;
use crate::scheduler::observe::observer::TraceEvent;
use crate::scheduler::observe::spans::current_span;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::table::Lookup;
use crate::scheduler::turn::TurnContext;

impl Core {
    /// The hot path. A panic in the handler escapes to the `run_batch` around it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn dispatch(&self, record: Record<'_>) {
        self.route(record);
        self.end_turn();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn route(&self, mut record: Record<'_>) {
        let target = record.route.target;
        let slot = match self.slots.at_id(target) {
            Some(slot) if slot.is_open_for(target) => slot,
            Some(slot) if slot.is_open_for_counted(target) && self.try_release(target) => {
                record.route.target = target.unmarked();
                slot
            }
            _ => return record.out_of_line(|record| self.route_slowly(record)),
        };
        let (route, info) = (record.route, record.info());
        self.shared.observe(|| TraceEvent::Delivery(route, info));
        self.turn.set(TurnContext::of(route, info), Some(slot));
        record.deliver(self, slot);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_release(&self, counted: ActorId) -> bool {
        let capacities = &self.port.inbox.capacities;
        capacities.try_release_local(counted.unmarked())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn route_slowly(&self, record: Record<'_>) {
        if record.info().class == Class::Control {
            return record.deliver(self, self.slots.placeholder());
        }
        let target = record.route.target.unmarked();
        let slot = match self.slots.get(target) {
            Some(slot) if !slot.state().is_ending() => slot,
            _ => match self.slot_to_wait_in(target) {
                Ok(slot) => slot,
                Err(why) => return self.reject(record, &why),
            },
        };
        if slot.is_free_to_call() {
            self.deliver_slowly(target, slot, record);
        } else {
            self.add_to_backlog(target, slot, record);
        }
    }

    /// The slot of a target that is not running now, if it is going to run later.
    #[inline(never)]
    fn slot_to_wait_in(&self, target: ActorId) -> Result<&CoreSlot, Rejection> {
        match self.slots.locate(target) {
            Lookup::Live(slot) => match final_exit(slot) {
                Some(exit) => Err(Rejection::after(&exit)),
                None => Ok(slot),
            },
            Lookup::Reserved(slot) if self.exits.core_failure().is_none() => Ok(slot),
            Lookup::Reserved(_) | Lookup::Dead => {
                Err(Rejection::gone(self.exits.failure_of(target)))
            }
            Lookup::Foreign => Err(Rejection::gone(None)),
        }
    }

    /// Delivers to a slot that may be closed, and opens it afterwards if it can.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn deliver_slowly(&self, id: ActorId, slot: &CoreSlot, mut record: Record<'_>) {
        self.release_capacity(&mut record);
        // It may have waited for a predecessor of this actor.
        record.route.target = id;
        let (route, info) = (record.route, record.info());
        if slot.is_managed() && info.class == Class::Event && route.sender != Some(id) {
            self.note_use(id, slot);
        }
        self.shared.observe(|| TraceEvent::Delivery(route, info));
        self.turn.set(TurnContext::of(route, info), Some(slot));
        record.deliver(self, slot);
        self.reschedule(id, slot);
    }

    /// The record becomes a dead letter, unless its target is a pool member that passes its events on.
    pub(super) fn reject(&self, mut record: Record<'_>, why: &Rejection) {
        self.port.metrics.progress.add(1);
        self.release_capacity(&mut record);
        if let Some(record) = self.redirect(record) {
            why.counted_in(self.shared.unfinished()).apply(record);
        }
    }

    /// Treats `message` as if it were next in the queue. No user code may be running.
    pub fn offer<M: Payload<CoreProtocol>>(&self, route: Route, message: M) {
        self.offer_record(Record::new(route, message, &mut MaybeUninit::uninit()));
    }

    /// Like `offer`, for an event that has reached the entry which stands for its actor. It keeps its `tracing` span.
    #[inline]
    pub fn forward<M: Payload<CoreProtocol>>(&self, route: Route, message: M) {
        self.forward_record(Record::new(route, message, &mut MaybeUninit::uninit()));
    }

    #[inline(never)]
    fn forward_record(&self, record: Record<'_>) {
        if current_span().is_none() {
            return self.route(record);
        }
        attach_span(record, |record| {
            // Leaves the span, which the actor enters in a turn of its own.
            self.run_deferred();
            self.route(record);
        });
    }

    #[inline(never)]
    fn offer_record(&self, record: Record<'_>) {
        if let Some(record) = self.port.claim_capacity(record) {
            self.route(record);
        }
    }

    /// From here on, sends come from the route's target and a panic is its failure.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_turn(&self, route: Route, info: &'static Info) {
        self.shared.observe(|| TraceEvent::Delivery(route, info));
        self.switch_turn(TurnContext::of(route, info));
    }

    /// Like `begin_turn`, but the simulator records no delivery.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn switch_turn(&self, context: TurnContext) {
        let slot = context.actor.and_then(|actor| self.slots.at_id(actor));
        self.turn.set(context, slot);
    }

    /// A record for an entry, such as an ask, goes on as a turn of the entry's owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn hand_turn_to(&self, owner: Option<ActorId>, entry: &CoreSlot) {
        self.turn.set_actor(owner, self.slots.owner_of(entry));
        if self.turn.is_traced() {
            self.resume_span(entry);
        }
    }
}
