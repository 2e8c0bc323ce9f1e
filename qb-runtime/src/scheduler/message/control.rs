//! The records that the runtime itself sends: closures to run on a core, stops, kills and calls for an entry.

use super::header::{Class, Info, Route};
use super::protocol::{CoreProtocol, PooledRecord};
use super::rejection::Rejection;
use crate::outcome::{ActorId, Exit};
use crate::raw::Payload;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::deferred::Deferred;
use crate::scheduler::delivery::gate::Output;
use crate::scheduler::delivery::send::{send, send_from};
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::slots::vtable::Role;
use crate::scheduler::transport::port::Port;

/// Runs `work` on the core of `target`, in order with this thread's other sends to it.
///
/// If that core has closed, `work` gets `None` instead, on whichever thread finds that out.
#[inline]
pub fn run_on_core_of(target: ActorId, work: impl FnOnce(Option<&Core>) + Send + 'static) {
    Current::with(|core| send_from(core, Route::to(target), Control(work)));
}

/// Like `run_on_core_of`, for work that is pointless once the core has closed.
#[inline]
pub fn run_on_live_core_of(target: ActorId, work: impl FnOnce(&Core) + Send + 'static) {
    run_on_core_of(target, move |core| {
        if let Some(core) = core {
            work(core);
        }
    });
}

/// Like `run_on_core_of`, for work that is output of the turn. If that is withheld, `work` gets `None`.
#[inline]
pub fn emit_on_core_of(target: ActorId, work: impl FnOnce(Option<&Core>) + Send + 'static) {
    Current::with(|core| match core {
        Some(core) if core.gate.is_closed() => {
            let record = PooledRecord::new(Route::to(target), Control(work));
            core.gate.hold(Output::Record(record));
        }
        _ => send_from(core, Route::to(target), Control(work)),
    });
}

/// Like `run_on_core_of`, but at once if this thread is that core.
pub fn run_now_or_on_core_of(target: ActorId, work: impl FnOnce(Option<&Core>) + Send + 'static) {
    Current::with(|core| match core {
        Some(core) if core.owns(target) => work(Some(core)),
        _ => run_on_core_of(target, work),
    });
}

struct Control<F>(F);

impl<F: FnOnce(Option<&Core>) + Send + 'static> Payload<CoreProtocol> for Control<F> {
    const INFO: &'static Info = &Info::unnamed(Class::Control);

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn deliver(self, _: Route, core: &Core, _: &CoreSlot) {
        core.turn.clear();
        self.0(Some(core));
    }

    fn reject(self, _: Route, _: &Rejection) {
        self.0(None);
    }
}

/// Stops the actor once it has handled what this sender sent before.
pub fn stop(actor: ActorId) {
    send(actor, Stop);
}

struct Stop;

impl Payload<CoreProtocol> for Stop {
    const INFO: &'static Info = &Info::unnamed(Class::Stop);

    fn deliver(self, route: Route, core: &Core, _: &CoreSlot) {
        core.defer(Deferred::End(route.target, Exit::Stopped));
    }

    fn reject(self, _: Route, _: &Rejection) {}
}

/// Ends the actor as soon as its core is between two records.
pub fn kill(actor: ActorId) {
    Current::with(|core| match core {
        Some(core) if core.gate.is_closed() => core.gate.hold_effect(move |_, outcome| {
            if outcome.is_ok() {
                kill(actor)
            }
        }),
        Some(core) if core.owns(actor) => core.defer(Deferred::End(actor, Exit::Killed)),
        _ => Port::of(actor).push_kill(actor),
    });
}

/// Waits in line with an actor's events, and then calls the `fire` hook of this entry, which that actor owns.
struct Fire(ActorId);

impl Payload<CoreProtocol> for Fire {
    const INFO: &'static Info = &Info::unnamed(Class::Notice);

    fn deliver(self, route: Route, core: &Core, owner: &CoreSlot) {
        if let Some(slot) = core.slots.get(self.0) {
            // Sockets, streams and watches bring input. Timers and asks are the actor's own doing.
            if owner.is_managed() && slot.role() == Role::Other {
                core.note_use(route.target, owner);
            }
            if core.turn.is_traced() && slot.role() == Role::Timer {
                core.resume_span(slot);
            }
            (slot.vtable().fire)(core, self.0, slot);
        }
    }

    fn reject(self, _: Route, _: &Rejection) {}
}

impl Core {
    /// Calls the entry's `fire` hook as soon as `owner` is free, which may be now. No user code may be running.
    pub fn fire(&self, owner: ActorId, entry: ActorId) {
        self.offer(Route::to(owner), Fire(entry));
    }

    /// If the last event that `owner` postponed is of the type in `info`, postpones a `fire` behind it and says so.
    #[inline]
    pub fn fire_behind_postponed(&self, owner: ActorId, info: &Info, entry: ActorId) -> bool {
        let fire = || PooledRecord::new(Route::to(owner), Fire(entry));
        let extension = self.slots.get(owner).and_then(CoreSlot::extension);
        extension.is_some_and(|extension| {
            extension.backlog.postponed_len() > 0
                && extension
                    .backlog
                    .postponed()
                    .borrow_mut()
                    .push_behind(info, fire)
        })
    }

    /// Like `fire`, but never at once.
    pub fn fire_later(&self, owner: ActorId, entry: ActorId) {
        self.queues.local().push(Route::to(owner), Fire(entry));
    }
}
