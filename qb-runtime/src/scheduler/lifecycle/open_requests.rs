//! The requests whose `Reply` a handler has taken and not yet used, and how much work is under way for each.
//!
//! A shutdown waits for a sleep or a future only while the request that it was begun for is open.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroU32;

use parking_lot::Mutex;

use crate::outcome::ActorId;
use crate::scheduler::message::reply_to::ReplyTo;

/// What a turn works for: a place in one core's `OpenRequests`, or else an entry that is a *source* of events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RequestId {
    index: u32,
    generation: NonZeroU32,
}

impl RequestId {
    /// No place has such an index, so a shutdown waits for nothing that is begun for a source.
    const SOURCE: u32 = 1 << 31;

    pub fn of_source(entry: ActorId) -> Self {
        Self {
            index: entry.slot() as u32 | Self::SOURCE,
            generation: NonZeroU32::MIN.saturating_add(entry.generation()),
        }
    }

    #[inline]
    pub(super) fn is_source(self) -> bool {
        self.index & Self::SOURCE != 0
    }

    pub(super) fn source(self, port: usize) -> ActorId {
        ActorId::new(
            port,
            (self.index & !Self::SOURCE) as usize,
            self.generation.get() - 1,
        )
    }
}

#[derive(Default)]
pub struct OpenRequests(RefCell<Places>);

#[derive(Default)]
struct Places {
    all: Vec<OpenRequest>,
    first_free: usize,
    /// By actor and place, on a core where somebody needs to know.
    askers: Option<BTreeMap<(ActorId, u32), ReplyTo>>,
}

struct OpenRequest {
    generation: NonZeroU32,
    /// While the place is free, the next free one.
    work: u32,
}

impl OpenRequests {
    /// Makes `is_any_awaited` work, for the actors that start from now on.
    pub fn remember_askers(&self) {
        self.0.borrow_mut().askers.get_or_insert_default();
    }

    /// Whether the actor has a `Reply` whose asker is still waiting.
    pub fn is_any_awaited(&self, actor: ActorId) -> bool {
        let places = self.0.borrow();
        let mut own = places
            .askers
            .iter()
            .flat_map(|askers| askers.range((actor, 0)..=(actor, u32::MAX)));
        own.any(|(_, asker)| !asker.is_closed())
    }

    /// Those askers.
    pub fn askers_of(&self, actor: ActorId) -> Vec<ReplyTo> {
        let places = self.0.borrow();
        let own = places
            .askers
            .iter()
            .flat_map(|askers| askers.range((actor, 0)..=(actor, u32::MAX)));
        own.map(|(_, asker)| asker)
            .filter(|asker| !asker.is_closed())
            .cloned()
            .collect()
    }

    #[inline]
    pub fn has_free_place(&self) -> bool {
        let places = self.0.borrow();
        places.first_free < places.all.len()
    }

    #[inline]
    pub fn open(&self, actor: ActorId, asker: &ReplyTo) -> RequestId {
        let places = &mut *self.0.borrow_mut();
        let index = places.first_free;
        if places.askers.is_some() {
            places.set_asker(actor, index as u32, Some(asker));
        }
        if index == places.all.len() {
            places.all.push(OpenRequest {
                generation: NonZeroU32::MIN,
                work: index as u32 + 1,
            });
        }
        let place = &mut places.all[index];
        places.first_free = mem::take(&mut place.work) as usize;
        RequestId {
            index: index as u32,
            generation: place.generation,
        }
    }

    /// Returns how much work was under way for it.
    #[inline]
    pub fn close(&self, actor: ActorId, id: RequestId) -> u32 {
        let places = &mut *self.0.borrow_mut();
        if places.askers.is_some() {
            places.set_asker(actor, id.index, None);
        }
        let Some(place) = places.find(id) else {
            return 0;
        };
        // It may wrap: at worst, a shutdown then waits for a sleep that it need not.
        place.generation = place.generation.checked_add(1).unwrap_or(NonZeroU32::MIN);
        let next_free = mem::replace(&mut places.first_free, id.index as usize) as u32;
        mem::replace(&mut places.all[id.index as usize].work, next_free)
    }

    /// Returns `false`, and changes nothing, if the request has been answered.
    pub fn add_work(&self, id: RequestId, change: i32) -> bool {
        let places = &mut *self.0.borrow_mut();
        let Some(place) = places.find(id) else {
            return false;
        };
        place
            .work
            .checked_add_signed(change)
            .map(|work| place.work = work)
            .is_some()
    }
}

impl Places {
    #[inline(never)]
    fn set_asker(&mut self, actor: ActorId, index: u32, asker: Option<&ReplyTo>) {
        let askers = self.askers.get_or_insert_default();
        match asker {
            Some(asker) => askers.insert((actor, index), asker.clone()),
            None => askers.remove(&(actor, index)),
        };
    }

    #[inline]
    fn find(&mut self, id: RequestId) -> Option<&mut OpenRequest> {
        self.all
            .get_mut(id.index as usize)
            .filter(|place| place.generation == id.generation)
    }
}

/// A core's requests that were answered on other threads. The core closes them when it needs their places.
#[derive(Default)]
pub struct AnsweredElsewhere(Mutex<Answered>);

#[derive(Default)]
struct Answered {
    /// Each with the actor that took its `Reply`.
    requests: Vec<(ActorId, RequestId)>,
    is_urgent: bool,
}

impl AnsweredElsewhere {
    /// Returns whether the core must be told at once.
    pub fn push(&self, actor: ActorId, request: RequestId) -> bool {
        let mut answered = self.0.lock();
        answered.requests.push((actor, request));
        answered.is_urgent
    }

    pub fn take(&self) -> Vec<(ActorId, RequestId)> {
        mem::take(&mut self.0.lock().requests)
    }

    /// While the engine shuts down, it waits on what it counts as open.
    pub fn set_urgent(&self, is_urgent: bool) {
        self.0.lock().is_urgent = is_urgent;
    }
}
