//! Which of the notices that wait for one actor are still wanted.
//!
//! A notice is tied to its *source*: a timer, a watched actor, or else the actor value itself. Cutting the tie, or
//! ending the value, makes every notice from that source void, wherever it waits.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use crate::outcome::ActorId;

#[derive(Clone, Copy)]
pub struct Tie {
    pub source: Option<ActorId>,
    serial: u64,
}

#[derive(Default)]
pub struct Ties {
    /// By source: the serial number of its tie, and how many notices hold it.
    live: RefCell<FxHashMap<Option<ActorId>, (u64, usize)>>,
    last_serial: Cell<u64>,
}

impl Ties {
    pub fn tie(&self, source: Option<ActorId>) -> Tie {
        self.last_serial.set(self.last_serial.get() + 1);
        let mut live = self.live.borrow_mut();
        let (serial, notices) = live.entry(source).or_insert((self.last_serial.get(), 0));
        *notices += 1;
        Tie {
            source,
            serial: *serial,
        }
    }

    /// The notice has stopped waiting. Returns whether it is still wanted.
    pub fn untie(&self, tie: Tie) -> bool {
        let mut live = self.live.borrow_mut();
        match live.get_mut(&tie.source) {
            Some((serial, _)) if *serial != tie.serial => return false,
            Some((_, 1)) => _ = live.remove(&tie.source),
            Some((_, notices)) => *notices -= 1,
            None => return false,
        }
        true
    }

    /// Returns whether a notice from `source` was waiting.
    pub fn cut(&self, source: ActorId) -> bool {
        self.live.borrow_mut().remove(&Some(source)).is_some()
    }

    pub fn clear(&self) {
        self.live.take();
    }
}
