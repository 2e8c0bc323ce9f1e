//! Where supervision plugs into an actor's life. The policies themselves are in `supervision/`.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use crate::outcome::{ActorId, Failure};
use crate::scheduler::core::Core;
use crate::scheduler::slots::slot::{CoreSlot, SupervisorKey};

/// Decides what follows one actor's failures. It lives on that actor's core, and is dropped when the actor ends.
pub trait Supervisor {
    /// Returns whether the actor is to restart.
    fn failed(&self, core: &Core, id: ActorId, failure: &Failure) -> bool;

    /// The actor is to restart after `delay` because a sibling failed.
    fn set_delay(&self, delay: Duration);

    /// Makes a value and starts it. No user code may be running.
    fn build(&self, core: &Core, id: ActorId, slot: &CoreSlot);

    /// The old value is gone. Returns the pause before `build` is called for the next.
    fn take_delay(&self) -> Duration;

    /// How long one async handler, or an async `on_start`, may take.
    fn task_limit(&self) -> Option<Duration>;

    /// How often the actor has been built again.
    fn restarts(&self) -> u64 {
        0
    }

    /// The actor has been told to stop, or is ending for good.
    fn stopping(&self) {}

    /// Whether somebody waits for the actor's events to be done, so that it must not wait out a backoff.
    fn is_draining(&self) -> bool {
        false
    }

    /// The actor's backoff is cut short. Returns whether others will take its events.
    fn hand_over(&self, _: &Core) -> bool {
        false
    }

    /// The actor's core has failed.
    fn core_failed(&self, core: &Core, id: ActorId, cause: &Failure);
}

/// The supervisors of a core's actors. A slot has room only for a key.
#[derive(Default)]
pub struct Supervisors {
    places: RefCell<Vec<Option<Rc<dyn Supervisor>>>>,
    free: RefCell<Vec<SupervisorKey>>,
}

fn index(key: SupervisorKey) -> usize {
    key.get() as usize - 1
}

impl Supervisors {
    pub fn insert(&self, slot: &CoreSlot, supervisor: Rc<dyn Supervisor>) {
        let mut places = self.places.borrow_mut();
        let key = self.free.borrow_mut().pop().unwrap_or_else(|| {
            places.push(None);
            SupervisorKey::MIN.saturating_add(places.len() as u32 - 1)
        });
        places[index(key)] = Some(supervisor);
        slot.set_supervisor_key(Some(key));
    }

    #[inline]
    pub fn get(&self, slot: &CoreSlot) -> Option<Rc<dyn Supervisor>> {
        let key = slot.supervisor_key()?;
        self.places.borrow()[index(key)].clone()
    }

    /// A supervisor holds the user's factory, so dropping the result runs user code.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn remove(&self, slot: &CoreSlot) -> Option<Rc<dyn Supervisor>> {
        let key = slot.supervisor_key()?;
        slot.set_supervisor_key(None);
        self.take(key)
    }

    fn take(&self, key: SupervisorKey) -> Option<Rc<dyn Supervisor>> {
        self.free.borrow_mut().push(key);
        self.places.borrow_mut()[index(key)].take()
    }
}
