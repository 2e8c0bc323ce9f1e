//! Work that goes on without any further event, and that a shutdown waits for.

use super::open_requests::RequestId;
use crate::outcome::ActorId;
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::control::run_on_live_core_of;
use crate::scheduler::message::reply_to::ReplyTo;
use crate::scheduler::transport::port::Port;

/// Keeps a request open for as long as its `Reply` lives, on any thread.
pub struct RequestGuard {
    id: RequestId,
    /// The actor that took the `Reply`. A later engine on the same port does not accept its id.
    actor: ActorId,
}

impl RequestGuard {
    /// What the rest of this turn begins, it begins for the request.
    #[inline]
    pub fn open(core: &Core, actor: ActorId, asker: &ReplyTo) -> Self {
        if !core.requests.has_free_place() {
            core.close_answered_requests();
        }
        let id = core.requests.open(actor, asker);
        core.turn.set_request(Some(id));
        Self { id, actor }
    }
}

impl Drop for RequestGuard {
    // Most replies have no guard. Inlined, this would make the check for that a call.
    #[inline(never)]
    fn drop(&mut self) {
        let Self { id, actor } = *self;
        Current::with(|core| match core {
            Some(core) if core.owns(actor) => core.close_request(actor, id),
            _ => answered_elsewhere(actor, id),
        });
    }
}

#[inline(never)]
fn answered_elsewhere(actor: ActorId, id: RequestId) {
    if Port::of(actor).answered.push(actor, id) {
        run_on_live_core_of(actor, Core::close_answered_requests);
    }
}

impl Core {
    /// Runs a handler of an event from `source`, which hears of the asks that this begins, and of those that follow.
    #[inline]
    pub fn working_for_source(&self, source: ActorId, handler: impl FnOnce()) {
        self.turn.set_request(Some(RequestId::of_source(source)));
        handler();
        self.turn.set_request(None);
    }

    /// An ask of this turn has begun or ended, or both.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn count_ask_of_source(&self, change: i32) {
        if let Some(request) = self.turn.request().filter(|request| request.is_source()) {
            self.tell_source(request, change);
        }
    }

    #[inline(never)]
    fn tell_source(&self, request: RequestId, change: i32) {
        let source = request.source(self.port.number);
        if let Some(slot) = self.slots.get(source) {
            (slot.vtable().count_ask)(self, source, change);
        }
    }

    #[inline]
    fn close_request(&self, actor: ActorId, id: RequestId) {
        if !self.slots.is_foreign(actor) {
            self.port
                .metrics
                .in_flight
                .add(-i64::from(self.requests.close(actor, id)));
        }
    }

    #[cold]
    pub(super) fn close_answered_requests(&self) {
        for (actor, id) in self.port.answered.take() {
            self.close_request(actor, id);
        }
    }
}

/// While it lives, a shutdown waits. It is dropped on the core that made it.
pub struct InFlight(Option<RequestId>);

impl InFlight {
    pub fn new(core: &Core) -> Self {
        core.port.metrics.in_flight.add(1);
        Self(None)
    }

    /// Counts only for as long as the request is open.
    pub fn for_request(core: &Core, request: RequestId) -> Option<Self> {
        core.requests.add_work(request, 1).then(|| {
            core.port.metrics.in_flight.add(1);
            Self(Some(request))
        })
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        Current::with(|core| {
            if let Some(core) = core
                && self
                    .0
                    .is_none_or(|request| core.requests.add_work(request, -1))
            {
                core.port.metrics.in_flight.add(-1);
            }
        });
    }
}
