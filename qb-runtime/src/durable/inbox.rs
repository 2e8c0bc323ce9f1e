//! The stored events that one entity has in hand, and whether the store has more for it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::store::{Change, EventId, Events, StoredEvent};

/// Events that come while this many wait for the entity are left in the store, and fetched later.
const MAX_QUEUED: usize = 256;
const MAX_QUEUED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Inbox {
    /// From their arrival until their deletion is confirmed. A read of the store may find them all that time.
    in_hand: FxHashMap<EventId, StoredEvent>,
    /// Those among them that have been handled.
    consumed: FxHashSet<EventId>,
    /// The reminders among those, by name.
    reminders: HashMap<Arc<str>, EventId>,
    /// How many have not been offered to the actor yet, and their size.
    queued: usize,
    queued_bytes: usize,
    has_more: bool,
    is_fetching: bool,
    /// Some sender's events wait behind one that is delayed, so a new event cannot be taken unseen.
    is_blocked: bool,
}

impl Inbox {
    /// `None` if it has been handled, replaced, cancelled or put off since it arrived.
    pub fn get(&self, id: EventId) -> Option<&StoredEvent> {
        self.in_hand
            .get(&id)
            .filter(|_| !self.consumed.contains(&id))
    }

    /// Whether the store may have events that are due.
    pub fn has_work(&self) -> bool {
        self.has_more || self.is_fetching || !self.in_hand.is_empty()
    }

    fn add(&mut self, event: StoredEvent) -> Queued {
        let queued = Queued {
            id: event.id,
            bytes: event.json.len(),
        };
        self.queued += 1;
        self.queued_bytes += queued.bytes;
        self.reminders
            .extend(event.reminder.clone().map(|name| (name, event.id)));
        self.in_hand.insert(event.id, event);
        queued
    }

    /// Takes an event that has just been stored, if no earlier one is still to come.
    pub fn accept(&mut self, event: StoredEvent) -> Option<Queued> {
        // The answer to a fetch that is still out was read after this event's commit.
        if self.is_fetching {
            return None;
        }
        self.has_more |=
            self.is_blocked || self.queued >= MAX_QUEUED || self.queued_bytes >= MAX_QUEUED_BYTES;
        (!self.has_more).then(|| self.add(event))
    }

    /// Takes what a read has found. `unconfirmed` are the changes that this read may not have seen.
    pub fn accept_page<'a>(
        &mut self,
        page: Events,
        unconfirmed: impl Iterator<Item = &'a Change>,
    ) -> Vec<Queued> {
        let (mut names, mut senders, mut has_no_reminders) =
            (HashSet::new(), HashSet::new(), false);
        let mut delayed = FxHashSet::default();
        for change in unconfirmed {
            match change {
                Change::Insert(new) => names.extend(&new.reminder),
                Change::CancelReminder(name) => _ = names.insert(name),
                Change::CancelReminders => has_no_reminders = true,
                Change::Delay { event, .. } | Change::SetAside { event, .. } => {
                    senders.extend(&event.sender);
                    delayed.insert(event.id);
                }
                Change::Consume(_) => {}
            }
        }
        let is_stale = |event: &StoredEvent| {
            delayed.contains(&event.id)
                || event
                    .sender
                    .as_ref()
                    .is_some_and(|sender| senders.contains(sender))
                || event
                    .reminder
                    .as_ref()
                    .is_some_and(|name| has_no_reminders || names.contains(name))
        };
        self.is_fetching = false;
        self.has_more |= page.has_more;
        self.is_blocked = page.is_blocked || !senders.is_empty();
        let mut queued = Vec::new();
        for event in page.events {
            if !is_stale(&event) && !self.in_hand.contains_key(&event.id) {
                queued.push(self.add(event));
            }
        }
        queued
    }

    pub fn set_has_more(&mut self) {
        self.has_more = true;
    }

    pub fn fetch_failed(&mut self) {
        (self.is_fetching, self.has_more) = (false, true);
    }

    /// If it is time to read more, the events for that read to leave out.
    pub fn begin_fetch(&mut self) -> Option<FxHashSet<EventId>> {
        (self.has_more && self.queued == 0 && !self.is_fetching).then(|| {
            (self.is_fetching, self.has_more) = (true, false);
            self.in_hand.keys().copied().collect()
        })
    }

    pub fn dequeue(&mut self, queued: Queued) {
        self.queued -= 1;
        self.queued_bytes -= queued.bytes;
    }

    pub fn remove(&mut self, id: EventId) {
        self.consumed.remove(&id);
        if let Some(name) = self.in_hand.remove(&id).and_then(|event| event.reminder)
            && self.reminders.get(&name) == Some(&id)
        {
            self.reminders.remove(&name);
        }
    }

    /// Lets go of the events that a change replaces, cancels or delays.
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Insert(new) => {
                if let Some(name) = &new.reminder {
                    self.remove_reminder(name);
                }
            }
            Change::CancelReminder(name) => self.remove_reminder(name),
            Change::CancelReminders => {
                for (_, id) in self.reminders.drain() {
                    self.in_hand.remove(&id);
                }
            }
            Change::Delay { event, .. } => {
                self.remove(event.id);
                if event.sender.is_some() {
                    self.in_hand.retain(|_, other| other.sender != event.sender);
                    self.is_blocked = true;
                }
            }
            Change::Consume(id) => _ = self.consumed.insert(*id),
            Change::SetAside { .. } => {}
        }
    }

    fn remove_reminder(&mut self, name: &str) {
        if let Some(id) = self.reminders.remove(name) {
            self.in_hand.remove(&id);
        }
    }
}

/// An event on its way to the actor.
#[derive(Clone, Copy)]
pub struct Queued {
    pub id: EventId,
    bytes: usize,
}
