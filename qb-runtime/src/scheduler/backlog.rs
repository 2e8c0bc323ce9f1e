//! Records that wait for one actor: it is not built yet, busy, restarting, or has postponed them.

use super::slot::Extra;
use super::{Chore, Class, Core, Parcel, Phase, Record, Refusal, Slot, Variant, requests};
use crate::outcome::{ActorId, Exit};

/// From this length on, and until it has halved, a backlog holds back the actor's outside producers.
const CONGESTED_LEN: usize = 1024;
/// An actor that is catching up gives way to the next after this many records.
const RECORDS_PER_VISIT: usize = 32;

impl Core {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn hold(&self, id: ActorId, slot: &Slot, record: Record<'_>) {
        let extra = slot.ensure_extra();
        if record.info().class == Class::Stop {
            extra.backlog_holds_stop.set(true);
            if extra.is_backing_off.get() {
                self.add_chore(Chore::End(id, Exit::Stopped));
            }
        }
        extra.backlog.push_back(self.pack(record));
        if extra.backlog.len() >= CONGESTED_LEN {
            self.set_congested(id, &extra, true);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(&self, record: Record<'_>) -> Parcel {
        if self.is_tracing.get() {
            requests::attach(record, |record| record.into_parcel())
        } else {
            record.into_parcel()
        }
    }

    fn set_congested(&self, id: ActorId, extra: &Extra, congested: bool) {
        if extra.is_congested.replace(congested) != congested {
            self.port.inbox.set_congested(id, congested);
        }
    }

    /// Keeps an event until the actor's state is another variant than `state`.
    pub fn postpone(&self, id: ActorId, slot: &Slot, event: Parcel, state: Variant) {
        let extra = slot.ensure_extra();
        let event = event.open(|record| self.pack(record));
        extra.postponed.push_back(event);
        extra.postponed_in.set(state);
        slot.close();
        self.add_chore(Chore::Review(id));
    }

    /// After a turn or a change of phase: reopens the fast path, or sees to it that waiting records are offered.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn review(&self, id: ActorId, slot: &Slot) {
        if slot.phase.get() == Phase::Running && self.id_of(slot) == id {
            match slot.extra() {
                Some(extra) => self.review_waiting(id, slot, &extra),
                None => self.open(id, slot),
            }
        }
    }

    /// `review` for an actor that is known to be running.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn review_waiting(&self, id: ActorId, slot: &Slot, extra: &Extra) {
        let has_postponed = !extra.postponed.is_empty();
        if has_postponed {
            extra.release_postponed_if_due(slot);
        }
        if !extra.backlog.is_empty() {
            extra.backlog.prefetch_front();
            if !extra.is_catching_up.replace(true) {
                self.catching_up.borrow_mut().push_back(id);
            }
        } else if !has_postponed {
            self.open(id, slot);
        }
    }

    /// Delivers up to `budget` waiting records, and returns how many.
    #[inline(never)]
    pub(super) fn catch_up(&self, budget: usize) -> usize {
        let mut delivered = 0;
        while delivered < budget
            && let Some(id) = { self.catching_up.borrow_mut().pop_front() }
        {
            let Some((slot, extra)) = self.slot(id).and_then(|slot| Some((slot, slot.extra()?)))
            else {
                continue;
            };
            let until = budget.min(delivered + RECORDS_PER_VISIT);
            while delivered < until
                && slot.phase.get() == Phase::Running
                && let Some(parcel) = extra.backlog.pop_front()
            {
                delivered += 1;
                self.run_turn(|| parcel.open(|record| self.deliver_and_review(id, slot, record)));
            }
            extra.is_catching_up.set(false);
            if extra.is_congested.get() && extra.backlog.len() <= CONGESTED_LEN / 2 {
                self.set_congested(id, &extra, false);
            }
            self.review(id, slot);
        }
        delivered
    }

    pub(super) fn refuse_waiting(&self, id: ActorId, extra: &Extra, why: &Refusal) {
        extra.release_postponed();
        self.set_congested(id, extra, false);
        let waiting = extra.backlog.take();
        while let Some(parcel) = waiting.pop_front() {
            parcel.open(|record| self.refuse(record, why));
        }
    }
}

impl Extra {
    #[inline(never)]
    fn release_postponed_if_due(&self, slot: &Slot) {
        if let Some(actor) = &slot.body.kind().actor
            && (actor.variant)(slot) != self.postponed_in.get()
        {
            self.release_postponed();
        }
    }

    /// Puts the postponed events ahead of the backlog.
    pub(super) fn release_postponed(&self) {
        self.backlog.prepend(self.postponed.take());
    }
}
