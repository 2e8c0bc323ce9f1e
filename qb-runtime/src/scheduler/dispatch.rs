//! From a record to its target.

use super::core::SavedTurn;
use super::entries::Whereabouts;
use super::{Class, Core, Phase, Record, Refusal, Route, Sighting, Slot, Wire};
use crate::outcome::{ActorId, DeadLetterReason, catch};
use crate::raw::Payload;

impl Core {
    /// The hot path. A panic in the handler escapes to the `contained` around the batch.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn dispatch(&self, record: Record<'_>) {
        self.route(record);
        if self.port.wants_attention() {
            self.attend();
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn route(&self, record: Record<'_>) {
        let Route { target, sender } = record.route;
        match self.slots.get(target.slot()) {
            Some(slot) if slot.key.get() == target.bits() => {
                self.shared
                    .observe(|| Sighting::Delivery(record.route, record.info()));
                self.set_turn(SavedTurn {
                    actor: Some(target),
                    sender,
                    info: record.info(),
                });
                record.deliver(self, slot);
            }
            _ => self.route_slowly(record),
        }
    }

    #[inline(never)]
    fn route_slowly(&self, record: Record<'_>) {
        let class = record.info().class;
        if class == Class::Errand {
            return record.deliver(self, &self.no_slot);
        }
        let target = record.route.target.unmarked();
        let slot = match self.slot(target) {
            Some(slot) if slot.phase.get() != Phase::Stopping => slot,
            _ => match self.place_to_wait(target) {
                Ok(slot) => slot,
                Err(refusal) => return self.refuse(record, &refusal),
            },
        };
        if slot.is_free_to_call() {
            self.deliver_and_review(target, slot, record);
        } else {
            self.hold(target, slot, record);
        }
    }

    /// The slot of a target that is not running now, if it is still to run.
    #[inline(never)]
    fn place_to_wait(&self, target: ActorId) -> Result<&Slot, Refusal> {
        match self.locate(target) {
            Whereabouts::Live(slot) => match self.final_exit(slot) {
                Some(exit) => Err(Refusal::after(&exit)),
                None => Ok(slot),
            },
            Whereabouts::Unborn(slot) if self.cause_of_death.get().is_none() => Ok(slot),
            Whereabouts::Unborn(_) | Whereabouts::Dead => Err(self.refusal_for_dead(target)),
            Whereabouts::Foreign => Err(Refusal::because(DeadLetterReason::Gone)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn deliver_and_review(&self, id: ActorId, slot: &Slot, mut record: Record<'_>) {
        self.uncount(&mut record);
        self.begin_turn(record.route, record.info());
        record.deliver(self, slot);
        self.review(id, slot);
    }

    pub(super) fn refuse(&self, mut record: Record<'_>, why: &Refusal) {
        self.port.vitals.heartbeat.add(1);
        self.uncount(&mut record);
        if let Some(record) = self.hand_to_heir(record) {
            why.apply(record);
        }
    }

    /// Treats `message` as if it were next in the queue. No user code may be running.
    pub fn offer<M: Payload<Wire>>(&self, route: Route, message: M) {
        Record::stage(route, message, |record| self.offer_record(record));
    }

    #[inline(never)]
    fn offer_record(&self, record: Record<'_>) {
        if let Some(record) = self.port.count(record) {
            self.route(record);
        }
    }

    /// Runs user code, turns a panic into the failure of the actor whose turn it is, and does the chores that it left.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run_turn(&self, code: impl FnOnce()) {
        self.contained(|| {
            code();
            0
        });
        if self.port.wants_attention() {
            self.attend();
        }
    }

    /// Runs a batch, and returns its count of records. One that a panic cut short counts as one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn contained(&self, batch: impl FnOnce() -> usize) -> usize {
        catch(batch).unwrap_or_else(|cause| {
            self.fail_turn(*cause);
            self.attend();
            1
        })
    }
}

impl Slot {
    /// Whether a record may be delivered now without passing an earlier one.
    #[inline]
    pub fn is_free_to_call(&self) -> bool {
        self.phase.get() == Phase::Running
            && self.extra().is_none_or(|extra| extra.backlog.is_empty())
    }
}
