//! Where the layers above plug into an actor's life.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Core, Slot};
use crate::outcome::{ActorId, Failure};

/// Decides what follows one actor's failures. It lives on that actor's core, and is dropped when the actor ends.
pub trait Supervisor {
    /// Returns whether the actor is to restart.
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool;

    /// The actor is to restart after `delay` because a sibling failed.
    fn set_delay(&self, delay: Duration);

    /// Makes a value and starts it. No user code may be running.
    fn build(&self, core: &Core, id: ActorId, slot: &Slot);

    /// The value that is to be replaced is gone: see to it that `build` is called.
    fn down(&self, core: &Core, id: ActorId, slot: &Slot);

    /// The actor's core has failed.
    fn stranded(&self, core: &Core, id: ActorId, cause: &Failure);
}

/// The supervised children of one actor value or of the engine, by order of spawning.
pub type Family = Mutex<BTreeMap<u64, ActorId>>;
