//! The output gate. While it is closed, what a turn would tell the world is collected instead.
//!
//! A durable actor's turns run behind it, so that nothing leaves before the state that it could reveal is stored.
//! Without the feature `store` it is never closed, and every check of it is compiled out.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;

use crate::outcome::{ActorId, catch};
use crate::scheduler::core::Core;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::PooledRecord;
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::slots::postponed::IsReady;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Variant;

/// Is called once: with `Ok` to take effect, or else with why it does not.
pub type Effect = Box<dyn FnOnce(&Core, Result<(), &Rejection>)>;

pub enum Output {
    Record(PooledRecord),
    Effect(Effect),
    /// An answer to an ask outside the cores.
    Reply(Effect),
}

impl Output {
    pub fn is_reply(&self) -> bool {
        match self {
            Self::Record(record) => record.info().class == Class::Signal,
            Self::Effect(_) => false,
            Self::Reply(_) => true,
        }
    }
}

/// The stored event that a turn is for, and what has become of it.
pub struct Receipt {
    pub event: i64,
    pub outcome: Outcome,
}

pub enum Outcome {
    Handled,
    Unhandled,
    Postponed(Until),
}

/// When a postponed event is offered again.
#[derive(Clone)]
pub enum Until {
    Ready(IsReady),
    /// The state field holds another variant.
    Leaves(Variant),
}

impl Until {
    /// It calls the user's guards. One that panics does so again when the event is offered, where that fails the actor.
    pub fn has_come(&self, slot: &CoreSlot) -> bool {
        match self {
            Self::Ready(is_ready) => catch(|| is_ready(slot)).unwrap_or(true),
            Self::Leaves(state) => slot
                .vtable()
                .actor
                .as_ref()
                .is_some_and(|actor| (actor.variant)(slot) != *state),
        }
    }
}

#[derive(Default)]
pub struct Gate {
    is_closed: Cell<bool>,
    held: RefCell<Vec<Output>>,
    receipt: RefCell<Option<Receipt>>,
    /// The jobs that async handlers have begun to await behind the gate. Some have ended.
    awaited: RefCell<FxHashSet<ActorId>>,
    is_read_only: Cell<bool>,
}

impl Gate {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_closed(&self) -> bool {
        cfg!(feature = "store") && self.is_closed.get()
    }

    /// Returns what it was.
    pub(super) fn set_closed(&self, is_closed: bool) -> bool {
        self.is_closed.replace(is_closed)
    }

    pub fn hold(&self, output: Output) {
        self.held.borrow_mut().push(output);
    }

    pub fn hold_effect(&self, effect: impl FnOnce(&Core, Result<(), &Rejection>) + 'static) {
        self.hold(Output::Effect(Box::new(effect)));
    }

    pub fn move_held_to(&self, outputs: &mut Vec<Output>) {
        outputs.append(&mut self.held.borrow_mut());
    }

    /// Says which stored event the turn handles.
    pub fn replace_receipt(&self, receipt: Option<Receipt>) -> Option<Receipt> {
        self.receipt.replace(receipt)
    }

    /// Returns `false`, and does nothing, unless the turn is for a stored event.
    pub fn set_outcome(&self, outcome: impl FnOnce() -> Outcome) -> bool {
        self.is_closed()
            && self
                .receipt
                .borrow_mut()
                .as_mut()
                .map(|receipt| receipt.outcome = outcome())
                .is_some()
    }

    pub fn postpone_unhandled(&self, state: Variant) {
        if let Some(Receipt {
            outcome: outcome @ Outcome::Unhandled,
            ..
        }) = &mut *self.receipt.borrow_mut()
        {
            *outcome = Outcome::Postponed(Until::Leaves(state));
        }
    }

    #[cold]
    pub fn note_awaited(&self, job: ActorId, is_live: &dyn Fn(&ActorId) -> bool) {
        let mut awaited = self.awaited.borrow_mut();
        if awaited.len() == awaited.capacity() {
            awaited.retain(is_live);
            let live = awaited.len();
            awaited.reserve(live);
        }
        awaited.insert(job);
    }

    pub fn is_awaited(&self, job: ActorId) -> bool {
        self.awaited.borrow().contains(&job)
    }

    /// Says whether the turn's method takes `&self`. Returns what it was.
    pub fn replace_read_only(&self, is_read_only: bool) -> bool {
        self.is_read_only.replace(is_read_only)
    }
}
