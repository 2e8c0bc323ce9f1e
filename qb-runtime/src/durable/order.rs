//! Keeps an event that is not stored behind the stored events that its sender sent before it.
//!
//! If the inbox cannot tell that there are none, the event is held and the store is asked. It goes on once every event
//! that was ready then has left that queue, and its sender has no earlier one that waits.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use super::storage::{DurableEntity, DurableStorage};
use crate::actor::Order;
use crate::database::{EventId, Found, Query, StoredEvent, Timestamp};
use crate::entity::Admission;
use crate::outcome::{ActorId, AskError, AskErrorKind, DeadLetterReason};
use crate::scheduler::{Core, CoreSlot, Rejection, Route, Stage, send_from};

/// So many sends of one sender may wait behind an event that is failing, perhaps for days.
const MAX_BEHIND_FAILING: usize = 1024;

/// The records themselves are in the actor's backlog, so that they go to its successor.
#[derive(Default)]
pub struct HeldEvents {
    by_sender: BTreeMap<Arc<str>, Sender>,
    /// Those that may go on, by number, each with its sender.
    cleared: VecDeque<(u64, Arc<str>)>,
    last_number: u64,
    is_check_due: bool,
    /// The last event that the check which is under way speaks for.
    checking: Option<u64>,
    /// The next event to be admitted has just been taken from here.
    is_delivering: bool,
}

#[derive(Default)]
struct Sender {
    events: VecDeque<Held>,
    is_failing: bool,
}

struct Held {
    number: u64,
    sent: Timestamp,
    is_asked: bool,
    is_cleared: bool,
    /// The last event that was ready at its first check.
    behind: Option<EventId>,
    _counted: Rc<()>,
}

impl DurableEntity {
    /// Something has changed in the store.
    pub(super) fn recheck_held(&mut self) {
        if let Some(held) = &mut self.held {
            held.is_check_due = true;
        }
    }

    pub(super) fn begin_check_of_held(&mut self) -> Option<Query> {
        let held = self.held.as_mut().filter(|held| {
            held.is_check_due && held.checking.is_none() && !held.by_sender.is_empty()
        })?;
        (held.is_check_due, held.checking) = (false, Some(held.last_number));
        Some(Query::Progress(held.by_sender.keys().cloned().collect()))
    }

    pub(super) fn check_of_held_failed(&mut self, has_failed: bool) {
        if let Some(held) = self.held.as_mut().filter(|_| has_failed) {
            held.checking = None;
        }
    }

    pub(super) fn has_cleared_event(&self) -> bool {
        self.held
            .as_ref()
            .is_some_and(|held| !held.cleared.is_empty())
    }
}

impl HeldEvents {
    fn pop(&mut self, sender: &str, is_wanted: impl FnOnce(&Held) -> bool) -> Option<u64> {
        let events = &mut self.by_sender.get_mut(sender)?.events;
        let number = events.pop_front_if(|held| is_wanted(held))?.number;
        if events.is_empty() {
            self.by_sender.remove(sender);
        }
        Some(number)
    }

    fn pop_cleared(&mut self) -> Option<u64> {
        loop {
            let (number, sender) = self.cleared.pop_front()?;
            if self.pop(&sender, |held| held.number == number).is_some() {
                return Some(number);
            }
        }
    }
}

impl DurableStorage {
    pub(super) fn holds_events(&self) -> bool {
        Rc::strong_count(&self.held_events) > 1
    }

    pub(super) fn admit_in_order(
        &self,
        core: &Core,
        id: ActorId,
        entity: &mut DurableEntity,
        order: &Order,
        is_asked: bool,
    ) -> Admission {
        if entity
            .held
            .as_mut()
            .is_some_and(|held| std::mem::take(&mut held.is_delivering))
        {
            return Admission::Now;
        }
        let (inbox, sent) = (&entity.inbox, Timestamp(order.sent));
        let sender = entity
            .held
            .as_ref()
            .and_then(|held| held.by_sender.get(&order.sender));
        let is_earlier =
            |event: &StoredEvent| event.sender.as_ref() == Some(&order.sender) && event.sent < sent;
        let knows_all = self.router.is_none()
            && core.shared().stage() == Stage::Running
            && inbox.due.is_complete()
            && !inbox.is_blocked;
        match sender {
            None if knows_all
                && !inbox
                    .due
                    .ids()
                    .filter_map(|id| inbox.get(id))
                    .any(is_earlier)
                && !self.has_unread_notices(core) =>
            {
                return Admission::Now;
            }
            Some(sender)
                if sender.is_failing && !is_asked && sender.events.len() >= MAX_BEHIND_FAILING =>
            {
                return Admission::Never(Rejection::because(DeadLetterReason::Overloaded));
            }
            _ => {}
        }
        let held = entity.held.get_or_insert_default();
        (held.last_number, held.is_check_due) = (held.last_number + 1, true);
        let number = held.last_number;
        let event = Held {
            number,
            sent,
            is_asked,
            is_cleared: false,
            behind: None,
            _counted: self.held_events.clone(),
        };
        held.by_sender
            .entry(order.sender.clone())
            .or_default()
            .events
            .push_back(event);
        // A later stored event of the sender may be waiting for this one.
        for take in self.lacking_turns(id, entity) {
            send_from(Some(core), Route::to(id), take);
        }
        self.fetch(core, id, entity);
        Admission::Later(number)
    }

    pub(super) fn held_were_checked(
        &self,
        core: &Core,
        id: ActorId,
        cell: &RefCell<DurableEntity>,
        found: &Found,
    ) {
        let (mut borrowed, mut refused) = (cell.borrow_mut(), Vec::new());
        let entity = &mut *borrowed;
        let Some((last, held)) = entity
            .held
            .as_mut()
            .and_then(|held| Some((held.checking.take()?, &mut **held)))
        else {
            return;
        };
        held.by_sender.retain(|name, sender| {
            let head = found.heads.get(name);
            sender.is_failing = head.is_some_and(|head| head.is_failing());
            sender.events.retain_mut(|event| {
                if event.number > last || event.is_cleared {
                    return true;
                }
                // Its announcement may have been lost, or passed over in a shutdown.
                entity.inbox.due.has_more |= event.behind.is_none() && found.ready.is_some();
                let behind = *event
                    .behind
                    .get_or_insert(found.ready.map_or(0, |(_, last)| last));
                let waits_in_store = head.is_some_and(|head| head.sent < event.sent);
                if waits_in_store && sender.is_failing && event.is_asked {
                    refused.push(event.number);
                    return false;
                }
                event.is_cleared =
                    !waits_in_store && found.ready.is_none_or(|(first, _)| first > behind);
                held.cleared
                    .extend(event.is_cleared.then(|| (event.number, name.clone())));
                true
            });
            !sender.events.is_empty()
        });
        drop(borrowed);
        let why = "was not handled: it must not overtake an earlier write of its sender, which is failing; see `store.set_aside()` and the log";
        let why = Rejection::because(DeadLetterReason::Unhandled)
            .with_error(AskError::explained(AskErrorKind::Unavailable, why));
        for record in refused
            .into_iter()
            .filter_map(|number| core.take_held(id, number))
        {
            record.open(|record| why.apply(record));
        }
    }

    /// Handles an event that has been cleared, or else one that its sender sent `before` a stored event whose turn it is.
    /// Returns whether there was one.
    pub(super) fn deliver_held(
        &self,
        core: &Core,
        id: ActorId,
        slot: &CoreSlot,
        cell: &RefCell<DurableEntity>,
        before: Option<&StoredEvent>,
    ) -> bool {
        let mut entity = cell.borrow_mut();
        let Some(held) = &mut entity.held else {
            return false;
        };
        let next = || match before {
            Some(stored) => held.pop(stored.sender.as_ref()?, |held| held.sent < stored.sent),
            None => held.pop_cleared(),
        };
        // One that would have deadlocked, or has expired, is gone.
        let Some(record) = std::iter::from_fn(next).find_map(|number| core.take_held(id, number))
        else {
            return false;
        };
        held.is_delivering = true;
        self.add_front_turn(core, id, &mut entity);
        drop(entity);
        record.open(|record| {
            core.begin_turn(record.route, record.info());
            record.deliver(core, slot);
        });
        true
    }
}
