//! Records that the runtime sends on its own account.

use super::core::SavedTurn;
use super::{Chore, Class, Core, Current, Info, Port, Refusal, Route, Slot, Wire, post, post_from};
use crate::outcome::{ActorId, Exit};
use crate::raw::Payload;

/// Runs `work` on the core of `target`, in order with this thread's other sends to it.
///
/// If that core has closed, `work` gets `None` instead, on whichever thread finds that out.
#[inline]
pub fn errand(target: ActorId, work: impl FnOnce(Option<&Core>) + Send + 'static) {
    Current::with(|core| post_from(core, Route::to(target), Errand(work)));
}

struct Errand<F>(F);

impl<F: FnOnce(Option<&Core>) + Send + 'static> Payload<Wire> for Errand<F> {
    const INFO: &'static Info = &Info::unnamed(Class::Errand);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deliver(self, _: Route, core: &Core, _: &Slot) {
        core.set_turn(SavedTurn::NOBODY);
        self.0(Some(core));
    }

    fn refuse(self, _: Route, _: &Refusal) {
        self.0(None);
    }
}

/// Stops the actor once it has handled what this sender sent before.
pub fn stop(actor: ActorId) {
    post(actor, Stop);
}

struct Stop;

impl Payload<Wire> for Stop {
    const INFO: &'static Info = &Info::unnamed(Class::Stop);

    fn deliver(self, route: Route, core: &Core, _: &Slot) {
        core.add_chore(Chore::End(route.target, Exit::Stopped));
    }

    fn refuse(self, _: Route, _: &Refusal) {}
}

/// Ends the actor as soon as its core is between two records.
pub fn kill(actor: ActorId) {
    Current::with(|core| match core {
        Some(core) if core.port_number == actor.port() => {
            core.add_chore(Chore::End(actor, Exit::Killed))
        }
        _ => Port::of(actor).push_kill(actor),
    });
}

/// Lets an entry call its owner, in line with the owner's events.
struct Fire(ActorId);

impl Payload<Wire> for Fire {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, _: Route, core: &Core, _: &Slot) {
        if let Some(slot) = core.slot(self.0) {
            (slot.body.kind().fire)(core, self.0, slot);
        }
    }

    fn refuse(self, _: Route, _: &Refusal) {}
}

impl Core {
    /// Calls the entry's `fire` hook as soon as `owner` is free, which may be now. No user code may be running.
    pub fn fire(&self, owner: ActorId, entry: ActorId) {
        self.offer(Route::to(owner), Fire(entry));
    }

    /// If the last event that `owner` postponed is of the type in `info`, postpones a `fire` behind it and says so.
    #[cfg(feature = "net")]
    #[inline]
    pub fn fire_behind_postponed(&self, owner: ActorId, info: &Info, entry: ActorId) -> bool {
        let Some(extra) = self.slot(owner).and_then(Slot::extra) else {
            return false;
        };
        let postponed = &extra.postponed;
        let is_last = postponed
            .last_info()
            .is_some_and(|last| last.has_event() && last.event() == info.event());
        if is_last {
            postponed.push_back(super::Parcel::new(Route::to(owner), Fire(entry)));
        }
        is_last
    }

    /// Like `fire`, but never at once.
    pub fn fire_later(&self, owner: ActorId, entry: ActorId) {
        self.local.push(Route::to(owner), Fire(entry));
    }
}
