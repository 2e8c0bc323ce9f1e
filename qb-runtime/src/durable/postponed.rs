//! Stored events that their entity has postponed. They wait in the store, in a queue for each wire name, so they keep
//! nothing awake and only the first few take memory.

use std::cell::RefCell;
use std::sync::Arc;

use super::inbox::{Queue, Source};
use super::storage::{DurableEntity, DurableStorage};
use crate::database::{EventId, Query, Status};
use crate::scheduler::{CoreSlot, Until};

pub struct Postponed {
    pub wire: Arc<str>,
    pub queue: Queue,
    /// `None` until this value has postponed one.
    until: Option<Until>,
    /// Whether the entity would take one, when that was last looked at.
    pub is_ready: bool,
}

impl Postponed {
    /// For a queue that an earlier value has left.
    pub fn in_store(wire: Arc<str>) -> Self {
        let mut queue = Queue::default();
        queue.has_more = true;
        Self {
            wire,
            queue,
            until: None,
            is_ready: true,
        }
    }
}

impl DurableEntity {
    pub(super) fn begin_fetch_of_postponed(&mut self) -> Option<Query> {
        // The read would miss an event that is on its way into the queue.
        let is_filling = || {
            self.journal
                .unconfirmed()
                .any(|changes| !changes.updated.is_empty())
        };
        let next = self
            .inbox
            .postponed
            .iter_mut()
            .find(|postponed| postponed.is_ready && postponed.queue.len() == 0)?;
        (!is_filling() && next.queue.begin_fetch()).then(|| Query::Postponed(next.wire.clone()))
    }
}

impl DurableStorage {
    pub(super) fn postpone(&self, entity: &mut DurableEntity, id: EventId, until: Until) {
        let Some(event) = entity.inbox.get(id).cloned() else {
            return;
        };
        let all = &mut entity.inbox.postponed;
        let index = all
            .iter()
            .position(|postponed| postponed.wire == event.wire)
            .unwrap_or_else(|| {
                all.push(Postponed {
                    wire: event.wire.clone(),
                    queue: Queue::default(),
                    until: None,
                    is_ready: false,
                });
                all.len() - 1
            });
        let postponed = &mut all[index];
        (postponed.until, postponed.is_ready) = (Some(until), false);
        if event.schedule.status == Status::Postponed {
            postponed.queue.push_front(&event);
            return self.uncount_crashes(entity, Source::Postponed(index));
        }
        if postponed.queue.has_room() {
            postponed.queue.push_back(&event);
        } else {
            postponed.queue.has_more = true;
            entity.inbox.remove(id);
        }
        self.reschedule(entity, &event, Status::Postponed);
        if let Some(event) = entity.inbox.get_mut(id) {
            (event.schedule.status, event.schedule.crashes) = (Status::Postponed, 0);
        }
    }

    /// The queue to take from next, if the entity is ready for any. It calls the user's guards.
    pub(super) fn next_postponed(
        &self,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
    ) -> Option<Source> {
        let mut entity = cell.borrow_mut();
        entity
            .inbox
            .postponed
            .retain(|postponed| postponed.queue.len() > 0 || !postponed.queue.is_complete());
        let conditions: Vec<_> = entity
            .inbox
            .postponed
            .iter()
            .map(|postponed| postponed.until.clone())
            .collect();
        drop(entity);
        let are_ready: Vec<_> = conditions
            .into_iter()
            .map(|until| until.is_none_or(|until| until.has_come(slot)))
            .collect();
        let (inbox, mut candidates) = (&mut cell.borrow_mut().inbox, Vec::new());
        for (index, is_ready) in are_ready.into_iter().enumerate() {
            let first = inbox.first(Source::Postponed(index));
            let postponed = &mut inbox.postponed[index];
            postponed.is_ready = is_ready && (first.is_some() || !postponed.queue.is_complete());
            candidates.extend(postponed.is_ready.then_some((first, index)));
        }
        // A queue that has yet to be read may have the oldest, and comes first here.
        Some(Source::Postponed(candidates.into_iter().min()?.1))
    }
}
