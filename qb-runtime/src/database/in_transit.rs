//! The events between durable entities that are not stored, and have been sent and not yet handled.
//!
//! They take another way than stored events do. A stored event waits for those that its sender sent before it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::clock::Timestamp;
use super::handle::{Inner, Store};
use super::rows::EntityName;

/// A target, a sender, and when it was sent.
type EventKey = (EntityName, Arc<str>, Timestamp);

#[derive(Default)]
pub struct InTransit {
    /// Whether a stored event is waiting for each.
    events: Mutex<BTreeMap<EventKey, bool>>,
    len: AtomicUsize,
}

/// Goes with such an event, and is dropped when that is handled or lost.
pub struct Transit {
    store: Weak<Inner>,
    place: EventKey,
}

impl Store {
    pub(crate) fn begin_transit(
        &self,
        to: EntityName,
        sender: Arc<str>,
        sent: Timestamp,
    ) -> Box<Transit> {
        let (InTransit { events, len }, place) = (&self.0.in_transit, (to, sender, sent));
        let mut events = events.lock();
        events.insert(place.clone(), false);
        len.store(events.len(), Ordering::Release);
        Box::new(Transit {
            store: Arc::downgrade(&self.0),
            place,
        })
    }

    /// Whether an event that was sent before `sent` is on its way. If so, the entity is told when that has arrived.
    pub(crate) fn awaits_transit(
        &self,
        to: &EntityName,
        sender: &Arc<str>,
        sent: Timestamp,
    ) -> bool {
        let InTransit { events, len } = &self.0.in_transit;
        let place = |sent| (to.clone(), sender.clone(), sent);
        len.load(Ordering::Acquire) > 0
            && events
                .lock()
                .range_mut(place(Timestamp::NONE)..place(sent))
                .next_back()
                .map(|(_, is_awaited)| *is_awaited = true)
                .is_some()
    }
}

impl Drop for Transit {
    fn drop(&mut self) {
        let Some(store) = self.store.upgrade().map(Store) else {
            return;
        };
        let mut events = store.0.in_transit.events.lock();
        let is_awaited = events.remove(&self.place) == Some(true);
        store
            .0
            .in_transit
            .len
            .store(events.len(), Ordering::Release);
        drop(events);
        if is_awaited {
            store.announce(&self.place.0);
        }
    }
}
