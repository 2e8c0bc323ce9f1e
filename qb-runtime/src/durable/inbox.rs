//! The stored events that one entity has in hand, and whether the store has more for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::journal::Journal;
use super::postponed::Postponed;
use crate::database::{EventId, PAGE_BYTES, PAGE_LEN, ReminderChange, Status, StoredEvent};

#[derive(Default)]
pub struct StoredEvents {
    /// From their arrival until they are handled, or left to the store again.
    in_hand: FxHashMap<EventId, StoredEvent>,
    /// The reminders among those, by name.
    reminders: HashMap<Arc<str>, EventId>,
    pub due: Queue,
    /// One for each wire name.
    pub postponed: Vec<Postponed>,
    /// Some sender's events wait in the store, so a new event cannot be taken unseen.
    pub is_blocked: bool,
    /// How many records wait in line with the actor's events, each to take one that is due.
    pub turns: usize,
    /// One is at the front of that line, for an event that has been postponed or held.
    pub has_front_turn: bool,
    /// Before its load: it is known to have stored events.
    pub is_announced: bool,
    /// The value before it has taken one, so this value takes its other events first.
    pub goes_last: bool,
    pub has_taken_any: bool,
    /// Some event has come as it was stored, so more probably will.
    has_accepted_any: bool,
}

/// The first events of one of the entity's queues in the store.
#[derive(Default)]
pub struct Queue {
    /// Each with its size. Some may no longer be in hand.
    ids: VecDeque<(EventId, usize)>,
    bytes: usize,
    pub has_more: bool,
    pub is_fetching: bool,
}

/// Which queue an event is taken from.
#[derive(Clone, Copy)]
pub enum Source {
    Due,
    Postponed(usize),
}

impl Queue {
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = EventId> {
        self.ids.iter().map(|place| place.0)
    }

    /// Whether it has all that the store has.
    pub fn is_complete(&self) -> bool {
        !self.has_more && !self.is_fetching
    }

    /// Whether an event that comes after all those in the store can be added.
    pub fn has_room(&self) -> bool {
        self.is_complete() && self.ids.len() < PAGE_LEN && self.bytes < PAGE_BYTES
    }

    pub fn push_back(&mut self, event: &StoredEvent) {
        self.bytes += event.json.len();
        self.ids.push_back((event.id, event.json.len()));
    }

    pub fn push_front(&mut self, event: &StoredEvent) {
        self.bytes += event.json.len();
        self.ids.push_front((event.id, event.json.len()));
    }

    pub fn pop(&mut self) {
        self.bytes -= self.ids.pop_front().map_or(0, |place| place.1);
    }

    /// Returns whether it is time to read more, which the caller then does.
    pub fn begin_fetch(&mut self) -> bool {
        let is_time = self.has_more && self.ids.is_empty() && !self.is_fetching;
        if is_time {
            (self.is_fetching, self.has_more) = (true, false);
        }
        is_time
    }
}

impl StoredEvents {
    /// `None` if it has been handled, replaced, cancelled or put off since it arrived.
    pub fn get(&self, id: EventId) -> Option<&StoredEvent> {
        self.in_hand.get(&id)
    }

    pub fn get_mut(&mut self, id: EventId) -> Option<&mut StoredEvent> {
        self.in_hand.get_mut(&id)
    }

    pub fn events(&self) -> impl Iterator<Item = &StoredEvent> {
        self.in_hand.values()
    }

    pub fn queue(&mut self, source: Source) -> &mut Queue {
        match source {
            Source::Due => &mut self.due,
            Source::Postponed(index) => &mut self.postponed[index].queue,
        }
    }

    /// The first event of a queue, after dropping those before it that are no longer in hand.
    pub fn first(&mut self, source: Source) -> Option<EventId> {
        loop {
            let id = self.queue(source).ids().next()?;
            if self.in_hand.contains_key(&id) {
                return Some(id);
            }
            self.queue(source).pop();
        }
    }

    /// Whether the store may have events that the entity's next value could handle.
    pub fn has_work(&self) -> bool {
        !self.due.is_complete()
            || self
                .events()
                .any(|event| event.schedule.status != Status::Postponed)
            || self
                .postponed
                .iter()
                .any(|postponed| self.has_front_turn || postponed.is_ready)
    }

    pub fn add(&mut self, source: Source, event: StoredEvent) {
        self.queue(source).push_back(&event);
        self.reminders
            .extend(event.reminder.clone().map(|name| (name, event.id)));
        let earlier = self.in_hand.insert(event.id, event);
        debug_assert!(earlier.is_none(), "a stored event is in hand once");
    }

    /// Takes an event that has just been stored, if no earlier one is still to come.
    pub fn accept(&mut self, event: StoredEvent) {
        if self.due.has_room() && !self.is_blocked {
            self.has_accepted_any = true;
            self.add(Source::Due, event);
        } else {
            // The answer to a fetch that is still out was read after this event's commit.
            self.due.has_more |= !self.due.is_fetching;
        }
    }

    pub fn expects_events(&self) -> bool {
        self.has_accepted_any || !self.in_hand.is_empty() || !self.due.is_complete()
    }

    pub fn shrink_to_fit(&mut self) {
        self.in_hand.shrink_to_fit();
        self.reminders.shrink_to_fit();
        self.due.ids.shrink_to_fit();
    }

    /// The events that a read leaves out.
    pub fn known(&self, journal: &Journal) -> FxHashSet<EventId> {
        self.in_hand
            .keys()
            .copied()
            .chain(journal.unconfirmed_events())
            .collect()
    }

    /// Drops what a read has found and the entity has, or has changed in a way that the read did not see.
    pub fn drop_stale(&self, events: &mut Vec<StoredEvent>, journal: &Journal) {
        let known = self.known(journal);
        let is_changed = |event: &StoredEvent| {
            journal.unconfirmed().any(|changes| {
                let replaced = event
                    .reminder
                    .as_ref()
                    .and_then(|name| changes.reminders.get(name));
                changes.forgets
                    || replaced.is_some_and(|change| !change.spares(event))
                    || event
                        .sender
                        .as_ref()
                        .is_some_and(|sender| changes.unblocked.contains(sender))
            })
        };
        events.retain(|event| !known.contains(&event.id) && !is_changed(event));
    }

    pub fn remove(&mut self, id: EventId) -> Option<StoredEvent> {
        let event = self.in_hand.remove(&id)?;
        if let Some(name) = event
            .reminder
            .as_ref()
            .filter(|&name| self.reminders.get(name) == Some(&id))
        {
            self.reminders.remove(name);
        }
        Some(event)
    }

    /// Leaves a sender's events to the store, because an earlier one of them has to wait.
    pub fn block(&mut self, sender: &Arc<str>) {
        self.in_hand
            .retain(|_, event| event.sender.as_ref() != Some(sender));
        (self.is_blocked, self.due.has_more) = (true, true);
        for postponed in &mut self.postponed {
            postponed.queue.has_more = true;
        }
    }

    /// Lets go of a reminder that `change` replaces or cancels.
    pub fn replace_reminder(&mut self, name: &str, change: &ReminderChange) {
        match (
            self.reminders
                .get(name)
                .and_then(|id| self.in_hand.get_mut(id)),
            &change.new,
        ) {
            (Some(old), _) if !change.spares(old) => {
                let id = old.id;
                self.remove(id);
            }
            (Some(old), Some(new)) if old.period.is_some() && old.period == new.period => {
                (old.wire, old.json) = (new.wire.clone(), new.json.clone());
            }
            _ => {}
        }
    }

    /// The entity is forgotten. That may let events go on which were waiting behind one that was set aside.
    pub fn forget(&mut self) {
        for (_, id) in self.reminders.drain() {
            self.in_hand.remove(&id);
        }
        self.due.has_more |= self.is_blocked;
    }
}
