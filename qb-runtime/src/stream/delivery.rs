//! How a stream or a socket reaches its owner: it asks for a turn, and makes its event only when it has one.
//!
//! So it has one record in its owner's queue at most, and input that the owner is not ready for stays at its source,
//! where it slows the producer down.

use std::cell::Cell;

use crate::actor::Event;
#[cfg(feature = "net")]
use crate::actor::{Handles, handle_event};
use crate::outcome::ActorId;
use crate::scheduler::{Class, Core, CoreSlot, Info, ReplyTo, Route};

pub struct Delivery {
    owner: ActorId,
    /// The source's entry, whose `fire` hook takes the turn.
    pub entry: ActorId,
    is_waiting: Cell<bool>,
    last_event: Cell<&'static Info>,
}

/// Calls one actor type's handler of `E`, without a search of its dispatch table.
pub type Handler<E> = fn(&Core, ActorId, &CoreSlot, E);

#[cfg(feature = "net")]
pub fn handler<A: Handles<E>, E: Event>() -> Handler<E> {
    |core, id, slot, event| handle_event::<A, E>(core, id, slot, event, ReplyTo::Nowhere)
}

impl Delivery {
    /// Makes the entry end with `owner`.
    pub fn new(core: &Core, owner: ActorId, entry: ActorId) -> Self {
        let slot = |id| {
            core.slots()
                .get(id)
                .expect("a running actor and its new entry have slots")
        };
        core.slots().adopt(owner, slot(owner), entry, slot(entry));
        Self {
            owner,
            entry,
            is_waiting: Cell::new(false),
            last_event: Cell::new(Info::NO_EVENT),
        }
    }

    /// Whether a turn has been asked for and has not come.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting.get()
    }

    /// Takes up to `most` turns, while there is an event and the owner is free. No user code may be running.
    #[cfg(feature = "net")]
    pub fn take_turns(&self, core: &Core, most: usize, has_event: impl Fn() -> bool) -> usize {
        let mut taken = 0;
        while taken < most && !self.is_waiting() && has_event() {
            taken += 1;
            self.is_waiting.set(true);
            core.run_turn(|| core.fire(self.owner, self.entry));
        }
        taken
    }

    pub fn request_turn(&self, core: &Core) {
        if !self.is_waiting.replace(true) {
            core.fire_later(self.owner, self.entry);
        }
    }

    /// The turn has come. Returns `false` if it is put off, because the last event has been postponed again.
    pub fn begin_turn(&self, core: &Core) -> bool {
        self.wait_if_postponed(core);
        !self.is_waiting()
    }

    fn wait_if_postponed(&self, core: &Core) {
        let is_postponed =
            core.fire_behind_postponed(self.owner, self.last_event.get(), self.entry);
        self.is_waiting.set(is_postponed);
    }

    pub fn deliver<E: Event>(&self, core: &Core, handler: Handler<E>, event: E) {
        let Some(slot) = core.slots().get(self.owner) else {
            return;
        };
        self.last_event.set(&const { Info::of::<E>(Class::Notice) });
        core.begin_notice(
            Route::to(self.owner),
            self.last_event.get(),
            Some(self.entry),
        );
        // The handler may close a socket, which must not ask for a second turn meanwhile.
        self.is_waiting.set(true);
        handler(core, self.owner, slot, event);
        self.wait_if_postponed(core);
    }

    #[cfg(feature = "net")]
    pub fn is_handled<E: Event>(&self, core: &Core) -> bool {
        let slot = core.slots().get(self.owner);
        slot.is_some_and(|slot| slot.vtable().handler::<E>().is_some())
    }

    pub fn deliver_if_handled<E: Event>(&self, core: &Core, event: E) {
        let through_table: Handler<E> = |core, id, slot, event| {
            if let Some(handler) = slot.vtable().handler::<E>() {
                core.port().metrics.handled.add(1);
                handler(id, slot, event, ReplyTo::Nowhere);
            }
        };
        self.deliver(core, through_table, event);
    }
}
