//! The output gate. While it is closed, what a turn would tell the world is collected instead.
//!
//! A durable actor's turns run behind it, so that nothing leaves before the state that it could reveal is stored.
//! Without the feature `store` it is never closed, and every check of it is compiled out.
#![cfg_attr(not(feature = "store"), allow(dead_code))]

use std::cell::{Cell, RefCell};

use crate::outcome::ActorId;
use crate::scheduler::message::header::Class;
use crate::scheduler::message::protocol::{Core, PooledRecord};
use crate::scheduler::message::rejection::Rejection;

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

/// Names the stored event that a turn is for, and the actor value that was given it.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub actor: ActorId,
    pub event: i64,
}

#[derive(Default)]
pub struct Gate {
    is_closed: Cell<bool>,
    held: RefCell<Vec<Output>>,
    receipt: Cell<Option<Receipt>>,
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

    /// Says which stored event the turn handles. An event that is postponed takes its receipt back.
    pub fn replace_receipt(&self, receipt: Option<Receipt>) -> Option<Receipt> {
        self.receipt.replace(receipt)
    }

    /// Says whether the turn's method takes `&self`. Returns what it was.
    pub fn replace_read_only(&self, is_read_only: bool) -> bool {
        self.is_read_only.replace(is_read_only)
    }
}
