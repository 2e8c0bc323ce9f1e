//! Finds a stored event whose handler ends the process, as running out of memory does.
//!
//! An event that was due before this process had its key may be one. Its row counts a crash before it is handled, and goes
//! with its effect if all is well. One that has been in two crashes is handled while no other such event is, so that only
//! the culprit's count goes on rising. Events that are stored while the process runs pay nothing for this.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::inbox::Source;
use super::storage::{DurableEntity, DurableStorage};
use crate::database::{EventId, Schedule, Status, StoredEvent, Timestamp};
use crate::entity::Key;
use crate::outcome::ActorId;
use crate::scheduler::{Core, run_on_live_core_of};
use crate::sys::{Budget, Permit};

const ALONE_FROM: u32 = 2;
const HALTED_FROM: u32 = 4;
/// The weight of an event that is handled alone.
const ALONE: usize = usize::MAX;
/// A handler that takes longer, perhaps because it awaits another such event, no longer keeps the others waiting.
const LONGEST_TRIAL: Duration = Duration::from_secs(5);

/// One engine's.
struct Trials(Arc<Budget>);

impl Default for Trials {
    fn default() -> Self {
        Self(Budget::new(ALONE))
    }
}

#[derive(Default)]
pub struct Recovery {
    uncounted: FxHashSet<EventId>,
    counted: Vec<EventId>,
    /// With its weight, and the timer that takes it away.
    permit: Option<(Permit, usize, ActorId)>,
    is_waiting_for_permit: bool,
}

impl DurableEntity {
    pub(super) fn note_if_inherited(&mut self, event: &StoredEvent, since: Timestamp) {
        let Schedule {
            status,
            due,
            touched,
            ..
        } = event.schedule;
        if touched < since && (status != Status::Timed || due < since) {
            self.recovery
                .get_or_insert_default()
                .uncounted
                .insert(event.id);
        }
    }

    /// Lets other entities have their trials, if its own are over or `is_ending`.
    pub(super) fn end_trial(&mut self, core: &Core, is_ending: bool) {
        if let Some(recovery) = self
            .recovery
            .as_mut()
            .filter(|_| is_ending || self.journal.is_empty())
        {
            recovery.counted.retain(|&id| {
                self.inbox
                    .get(id)
                    .is_some_and(|event| event.schedule.crashes > 0)
            });
            if let Some((_, _, timer)) = recovery
                .permit
                .take_if(|_| is_ending || recovery.counted.is_empty())
            {
                core.remove(timer);
            }
        }
        self.recovery.take_if(|recovery| {
            let has_events = !(recovery.uncounted.is_empty() && recovery.counted.is_empty());
            !has_events && recovery.permit.is_none() && !recovery.is_waiting_for_permit
        });
    }
}

impl DurableStorage {
    pub fn owned_since(&self, core: &Core, key: &Key) -> Timestamp {
        let owned_for = match &self.router {
            Some(router) => router.held_for(key),
            None => core.shared().clock.now().since(self.since),
        };
        self.attachment.session().now().before(owned_for)
    }

    /// Returns whether the first event of the queue may be handled now. Otherwise it does what is needed first.
    pub(super) fn count_crash_ahead(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        source: Source,
    ) -> bool {
        let (Some(first), Some(recovery)) = (entity.inbox.first(source), &mut entity.recovery)
        else {
            return true;
        };
        let Some(event) = entity
            .inbox
            .get(first)
            .filter(|_| recovery.uncounted.contains(&first))
            .cloned()
        else {
            return !entity.journal.is_updating(first);
        };
        if event.schedule.crashes >= HALTED_FROM {
            recovery.uncounted.remove(&first);
            self.halt(core, id, entity, &event);
            return false;
        }
        let is_alone = event.schedule.crashes >= ALONE_FROM;
        if !self.take_permit(core, id, recovery, if is_alone { ALONE } else { 1 }) {
            return false;
        }
        let now = self.attachment.session().now();
        for id in Vec::from_iter(entity.inbox.queue(source).ids().take(if is_alone {
            1
        } else {
            usize::MAX
        })) {
            let Some(event) = entity
                .inbox
                .get_mut(id)
                .filter(|_| recovery.uncounted.contains(&id))
            else {
                continue;
            };
            if !is_alone && event.schedule.crashes >= ALONE_FROM {
                break;
            }
            recovery.uncounted.remove(&id);
            recovery.counted.push(id);
            (event.schedule.crashes, event.schedule.touched) = (event.schedule.crashes + 1, now);
            entity.journal.update(event, event.schedule, None);
        }
        self.flush(core, id, entity);
        false
    }

    /// The events of this queue are not about to be handled after all.
    pub(super) fn uncount_crashes(&self, entity: &mut DurableEntity, source: Source) {
        let counted = entity
            .recovery
            .as_ref()
            .map(|recovery| FxHashSet::from_iter(recovery.counted.iter().copied()));
        let Some(counted) = counted.filter(|counted| !counted.is_empty()) else {
            return;
        };
        for id in Vec::from_iter(
            entity
                .inbox
                .queue(source)
                .ids()
                .filter(|id| counted.contains(id)),
        ) {
            if let Some(event) = entity
                .inbox
                .get_mut(id)
                .filter(|event| event.schedule.crashes > 0)
            {
                event.schedule.crashes = 0;
                entity.journal.update(event, event.schedule, None);
            }
        }
    }

    /// Returns whether the entity has one of at least this weight.
    fn take_permit(
        &self,
        core: &Core,
        id: ActorId,
        recovery: &mut Recovery,
        weight: usize,
    ) -> bool {
        if let Some((_, _, timer)) = recovery.permit.take_if(|permit| permit.1 < weight) {
            core.remove(timer);
        }
        if recovery.permit.is_none() && !recovery.is_waiting_for_permit {
            let directory = self.directory;
            let grant = move |permit| {
                run_on_live_core_of(directory, move |core| {
                    Self::with(core, directory, |storage| {
                        storage.granted(core, id, permit, weight)
                    })
                });
            };
            match core.shared().extension::<Trials>().0.acquire(weight, grant) {
                Some(permit) => self.keep_permit(core, id, recovery, permit, weight),
                None => recovery.is_waiting_for_permit = true,
            }
        }
        recovery.permit.is_some()
    }

    fn granted(&self, core: &Core, id: ActorId, permit: Permit, weight: usize) {
        let Some(cell) = self.entity(id) else { return };
        if let Some(recovery) = &mut cell.borrow_mut().recovery {
            recovery.is_waiting_for_permit = false;
            self.keep_permit(core, id, recovery, permit, weight);
        }
        self.advance(core, id, &cell);
    }

    fn keep_permit(
        &self,
        core: &Core,
        id: ActorId,
        recovery: &mut Recovery,
        permit: Permit,
        weight: usize,
    ) {
        let directory = self.directory;
        let expire = move |core: &Core| {
            Self::with(core, directory, |storage| {
                _ = storage
                    .entity(id)
                    .map(|entity| entity.borrow_mut().end_trial(core, true))
            });
        };
        recovery.permit = Some((permit, weight, core.call_after(LONGEST_TRIAL, expire).0));
    }
}
