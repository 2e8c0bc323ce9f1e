//! Keeping records in an actor's backlog while it cannot take them, and delivering them once it can.

use std::any::TypeId;

use crate::outcome::ActorId;
use crate::scheduler::core::Core;
use crate::scheduler::deferred::Deferred;
use crate::scheduler::lifecycle::state::State;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::{PooledRecord, Record, RecordList};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::traced::attach_span;
use crate::scheduler::slots::backlog::Backlog;
use crate::scheduler::slots::postponed::{IsReady, Postponed};
use crate::scheduler::slots::slot::{CoreSlot, Extension};
use crate::scheduler::slots::vtable::Variant;

/// An actor that is working off its backlog gives way to the next after this many records.
const RECORDS_PER_VISIT: usize = 32;

impl Core {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn add_to_backlog(&self, id: ActorId, slot: &CoreSlot, record: Record<'_>) {
        let (backlog, class) = (&self.slots.extend(slot).backlog, record.info().class);
        backlog.push(self.store(record), class);
        self.update_congestion(id, backlog);
        self.expect_deadlock_check();
        if class == Class::Stop {
            self.tell_supervisor_of_stop(slot);
        }
        match slot.state() {
            State::BackingOff if class == Class::Stop => self.stop_instead_of_restart(id, slot),
            State::BackingOff => self.cut_backoff_short(id, slot),
            _ => {}
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn store(&self, record: Record<'_>) -> PooledRecord {
        if self.turn.is_traced() {
            attach_span(record, |record| record.into_pooled())
        } else {
            record.into_pooled()
        }
    }

    /// Keeps an event until the actor's state field holds another variant than `state`.
    pub fn postpone(&self, id: ActorId, slot: &CoreSlot, event: PooledRecord, state: Variant) {
        self.postpone_with(id, slot, event, |postponed, event| {
            postponed.push_unhandled(event, state)
        });
    }

    /// Keeps an event of the type `of` until `is_ready` says that the actor handles that type.
    pub fn postpone_until_ready(
        &self,
        id: ActorId,
        slot: &CoreSlot,
        event: PooledRecord,
        of: TypeId,
        is_ready: &dyn Fn() -> IsReady,
    ) {
        self.postpone_with(id, slot, event, |postponed, event| {
            postponed.push_typed(event, of, is_ready)
        });
    }

    fn postpone_with(
        &self,
        id: ActorId,
        slot: &CoreSlot,
        event: PooledRecord,
        push: impl FnOnce(&mut Postponed, PooledRecord),
    ) {
        let event = event.open(|record| self.store(record));
        push(&mut slot.extend().backlog.postponed().borrow_mut(), event);
        slot.close();
        self.expect_deadlock_check();
        self.defer(Deferred::Reschedule(id));
    }

    /// After a turn or a change of state: opens the slot again, or queues the actor to work off its backlog.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn reschedule(&self, id: ActorId, slot: &CoreSlot) {
        if slot.state() == State::Running && self.slots.id_of(slot) == id {
            match slot.extension() {
                Some(extension) => self.reschedule_backlog(id, slot, &extension),
                None => self.slots.open(id, slot),
            }
        }
    }

    /// `reschedule` for an actor that is known to be running.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::scheduler) fn reschedule_backlog(
        &self,
        id: ActorId,
        slot: &CoreSlot,
        extension: &Extension,
    ) {
        let backlog = &extension.backlog;
        if backlog.is_paused() {
            return;
        }
        let has_postponed = backlog.postponed_len() > 0;
        if has_postponed {
            choose_postponed(slot, backlog);
        }
        if !backlog.is_empty() {
            backlog.prefetch();
            if backlog.set_scheduled(true) {
                self.queues.push_ready_actor(id);
            }
        } else if !has_postponed {
            self.slots.open(id, slot);
            self.slots.shrink(slot, extension);
        }
    }

    /// Delivers up to `budget` waiting records, and returns how many.
    #[inline(never)]
    pub(in crate::scheduler) fn read_backlogs(&self, budget: usize) -> usize {
        let mut delivered = 0;
        while delivered < budget
            && let Some(id) = self.queues.pop_ready_actor()
        {
            delivered += self.read_backlog(id, budget - delivered);
        }
        delivered
    }

    /// One actor's share of that. No user code may be running.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read_backlog(&self, id: ActorId, budget: usize) -> usize {
        let Some((slot, extension)) = self
            .slots
            .get(id)
            .and_then(|slot| Some((slot, slot.extension()?)))
        else {
            return 0;
        };
        // While this is set, the slot keeps its extension.
        extension.backlog.set_scheduled(true);
        let mut delivered = 0;
        while delivered < budget.min(RECORDS_PER_VISIT)
            && slot.state() == State::Running
            && !extension.backlog.is_paused()
            && let Some(record) = extension.backlog.pop()
        {
            delivered += 1;
            self.run_turn(|| record.open(|record| self.deliver_slowly(id, slot, record)));
            if self.slots.id_of(slot) != id {
                // It has ended, and a successor may have its backlog.
                return delivered;
            }
        }
        extension.backlog.set_scheduled(false);
        self.update_congestion(id, &extension.backlog);
        self.reschedule(id, slot);
        delivered
    }

    /// While an actor is paused, its records wait in its backlog.
    pub fn set_paused(&self, id: ActorId, is_paused: bool) {
        if let Some(slot) = self.slots.get(id) {
            self.slots.extend(slot).backlog.set_paused(is_paused);
            slot.close();
            self.defer(Deferred::Reschedule(id));
        }
    }

    /// Puts records ahead of the others that wait for the actor.
    pub fn add_to_front(&self, id: ActorId, records: impl IntoIterator<Item = PooledRecord>) {
        let list = RecordList::from_iter(records);
        if let Some(slot) = self.slots.get(id).filter(|_| !list.is_empty()) {
            self.slots.extend(slot).backlog.prepend(list);
            slot.close();
            self.defer(Deferred::Reschedule(id));
        }
    }

    /// Keeps an event from the actor until `take_held` is given its `number`. A successor is offered it again.
    pub fn hold(&self, id: ActorId, slot: &CoreSlot, number: u64, event: PooledRecord) {
        self.postpone_with(id, slot, event, |postponed, event| {
            postponed.held().insert(number, event);
        });
    }

    pub fn take_held(&self, id: ActorId, number: u64) -> Option<PooledRecord> {
        let extension = self.slots.get(id)?.extension()?;
        self.defer(Deferred::Reschedule(id));
        extension
            .backlog
            .postponed()
            .borrow_mut()
            .held()
            .remove(&number)
    }

    pub(in crate::scheduler) fn reject_backlog(
        &self,
        id: ActorId,
        backlog: &Backlog,
        why: &Rejection,
    ) {
        self.reject_taken(id, backlog, &backlog.take_all(), why);
    }

    /// For records that have been taken out of the actor's backlog.
    pub(in crate::scheduler) fn reject_taken(
        &self,
        id: ActorId,
        backlog: &Backlog,
        taken: &RecordList,
        why: &Rejection,
    ) {
        self.update_congestion(id, backlog);
        while let Some(record) = taken.pop_front() {
            record.open(|record| self.reject(record, why));
        }
    }
}

#[inline(never)]
fn choose_postponed(slot: &CoreSlot, backlog: &Backlog) {
    if let Some(actor) = &slot.vtable().actor {
        Postponed::choose_next(backlog.postponed(), slot, (actor.variant)(slot));
    }
}
