//! The events that one actor has postponed. They are offered again in their order of arrival.
//!
//! `#[on_unhandled]` may postpone anything, so its events are all offered again at each change of state. Those of
//! `else = postpone` wait in a queue per type, which is not touched until the state is one that handles that type.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::rc::Rc;

use super::vtable::Variant;
use crate::outcome::catch;
use crate::scheduler::message::protocol::{PooledRecord, RecordList};
use crate::scheduler::slots::slot::CoreSlot;

/// An event, and its place in the order of arrival.
type Numbered = (u64, PooledRecord);

/// Whether the actor in the slot would now handle some type of event.
pub type IsReady = Rc<dyn Fn(&CoreSlot) -> bool>;

#[derive(Clone, Copy)]
enum Source {
    Unhandled,
    Typed(usize),
}

#[derive(Default)]
pub struct Postponed {
    /// From `#[on_unhandled]`, in the present variant of the state field.
    kept: VecDeque<Numbered>,
    kept_in: Variant,
    /// From `#[on_unhandled]`, in an earlier variant.
    released: VecDeque<Numbered>,
    typed: Vec<(TypeId, IsReady, VecDeque<Numbered>)>,
    /// Events that the actor's manager keeps from it, by the manager's own numbers.
    held: BTreeMap<u64, PooledRecord>,
    len: usize,
    last_number: u64,
    /// The number of the event that is being offered again, which it keeps if it is postponed once more.
    offered: Option<u64>,
    /// Where the next event to offer is, if any.
    next: Option<Source>,
    last_pushed: Option<Source>,
}

impl Postponed {
    pub fn len(&self) -> usize {
        self.len + self.held.len()
    }

    pub fn has_next(&self) -> bool {
        self.next.is_some()
    }

    fn push(&mut self, to: Source, event: PooledRecord) {
        self.last_number += 1;
        let event = (self.offered.take().unwrap_or(self.last_number), event);
        match to {
            Source::Unhandled => self.kept.push_back(event),
            Source::Typed(index) => self.typed[index].2.push_back(event),
        }
        self.len += 1;
        self.last_pushed = Some(to);
    }

    /// Keeps the event until the state field holds another variant than `state`.
    pub fn push_unhandled(&mut self, event: PooledRecord, state: Variant) {
        self.kept_in = state;
        self.push(Source::Unhandled, event);
    }

    pub fn push_typed(
        &mut self,
        event: PooledRecord,
        of: TypeId,
        is_ready: impl FnOnce() -> IsReady,
    ) {
        let index = self
            .typed
            .iter()
            .position(|queue| queue.0 == of)
            .unwrap_or_else(|| {
                self.typed.push((of, is_ready(), VecDeque::new()));
                self.typed.len() - 1
            });
        self.push(Source::Typed(index), event);
    }

    /// Postpones `record` too, if the last postponed event is of the type in `info`. Returns whether it did.
    pub fn push_behind(
        &mut self,
        info: &crate::scheduler::message::header::Info,
        record: impl FnOnce() -> PooledRecord,
    ) -> bool {
        let Some(source) = self.last_pushed else {
            return false;
        };
        let last = match source {
            Source::Unhandled => self.kept.back(),
            Source::Typed(index) => self.typed[index].2.back(),
        };
        let is_last = last.is_some_and(|(_, last)| {
            last.info().has_event() && last.info().event() == info.event()
        });
        if is_last {
            self.push(source, record());
        }
        is_last
    }

    pub fn held(&mut self) -> &mut BTreeMap<u64, PooledRecord> {
        &mut self.held
    }

    /// Moves the events that `is_taken` chooses to `taken`.
    pub fn extract(
        &mut self,
        is_taken: &mut dyn FnMut(&mut PooledRecord) -> bool,
        taken: &RecordList,
    ) {
        let typed = self.typed.iter_mut().map(|queue| &mut queue.2);
        for queue in [&mut self.released, &mut self.kept]
            .into_iter()
            .chain(typed)
        {
            for (number, mut event) in mem::take(queue) {
                if is_taken(&mut event) {
                    taken.push_back(event);
                    (self.len, self.next) = (self.len - 1, None);
                } else {
                    queue.push_back((number, event));
                }
            }
        }
        for (_, event) in self.held.extract_if(.., |_, event| is_taken(event)) {
            taken.push_back(event);
        }
    }

    /// Lets the events from `#[on_unhandled]` be offered again.
    pub fn release(&mut self) {
        while let Some(event) = self.kept.pop_back() {
            self.released.push_front(event);
        }
    }

    /// Finds the oldest event to offer in the actor's present state. Guards are user code, so `this` is not borrowed
    /// while they run.
    pub fn choose_next(this: &RefCell<Self>, slot: &CoreSlot, state: Variant) {
        let mut postponed = this.borrow_mut();
        postponed.offered = None;
        if state != postponed.kept_in {
            postponed.release();
        }
        let mut oldest = postponed
            .released
            .front()
            .map(|event| (event.0, Source::Unhandled));
        let queues = postponed.typed.len();
        drop(postponed);
        for index in 0..queues {
            let (first, is_ready) = {
                let (_, is_ready, events) = &this.borrow().typed[index];
                (events.front().map(|event| event.0), is_ready.clone())
            };
            if let Some(first) = first
                && oldest.is_none_or(|(number, _)| first < number)
                // A guard that panics does so again when the event is offered, where that fails the actor.
                && catch(|| is_ready(slot)).unwrap_or(true)
            {
                oldest = Some((first, Source::Typed(index)));
            }
        }
        this.borrow_mut().next = oldest.map(|(_, source)| source);
    }

    pub fn pop_next(&mut self) -> Option<PooledRecord> {
        let (number, event) = match self.next.take()? {
            Source::Unhandled => self.released.pop_front(),
            Source::Typed(index) => self.typed[index].2.pop_front(),
        }?;
        self.offered = Some(number);
        self.len -= 1;
        Some(event)
    }

    /// All of them, oldest first.
    pub fn into_list(self) -> RecordList {
        let typed = self.typed.into_iter().flat_map(|queue| queue.2);
        let mut all: Vec<_> = self
            .kept
            .into_iter()
            .chain(self.released)
            .chain(typed)
            .collect();
        all.sort_by_key(|event| event.0);
        let all = all.into_iter().chain(self.held);
        all.map(|(_, event)| event).collect()
    }
}
