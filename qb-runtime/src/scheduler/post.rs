//! Sending: into this core's own queue, a lane to a peer, or the inbox of a core that is neither.

use super::{Class, Core, Current, Port, Record, Refusal, Route, Wire, requests};
use crate::outcome::{ActorId, DeadLetterReason};
use crate::raw::{Payload, size_in_queue};

/// Sends from the actor whose turn it is, if any.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn post<M: Payload<Wire>>(target: ActorId, message: M) {
    Current::with(|core| {
        post_from(
            core,
            Route {
                target,
                sender: core.and_then(Core::current_actor),
            },
            message,
        )
    });
}

/// `core` is the core of the calling thread.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn post_from<M: Payload<Wire>>(core: Option<&Core>, route: Route, message: M) {
    match core {
        Some(core) if route.target.port() == core.fast_port.get() => {
            core.local.push(route, message)
        }
        _ => post_far(core, route, message),
    }
}

#[inline(never)]
fn post_far<M: Payload<Wire>>(core: Option<&Core>, route: Route, message: M) {
    if let Some(core) = core
        && let Some(peer) = core.lanes.direct_peer(route.target.port())
        && !(M::INFO.class == Class::Event && peer.port.gates.may_hold(route.target))
    {
        let size = const { size_in_queue::<Wire, M>() };
        peer.lane_with_room(size)
            .unwrap_or_else(|| core.lanes.make_room(peer, size))
            .push(route, message);
    } else {
        Record::stage(route, message, |record| post_record(core, record));
    }
}

pub fn post_record(core: Option<&Core>, record: Record<'_>) {
    if requests::may_be_wanted() {
        requests::attach(record, |record| enqueue(core, record));
    } else {
        enqueue(core, record);
    }
}

fn enqueue(core: Option<&Core>, record: Record<'_>) {
    let port = Port::of(record.route.target);
    let Some(record) = port.count(record) else {
        return;
    };
    match core {
        Some(core) if port.number == core.port_number => core.local.push_record(record),
        Some(core) if let Some(peer) = core.lanes.peer(port.number) => {
            let size = record.size_in_queue();
            peer.lane_with_room(size)
                .unwrap_or_else(|| core.lanes.make_room(peer, size))
                .push_record(record);
        }
        _ => port.receive(record),
    }
}

impl Port {
    /// Counts an event against its actor's capacity, or refuses it.
    pub(super) fn count<'a>(&self, mut record: Record<'a>) -> Option<Record<'a>> {
        if record.info().class == Class::Event {
            let Some(target) = self.gates.claim(record.route.target) else {
                Refusal::because(DeadLetterReason::Overloaded).apply(record);
                return None;
            };
            record.route.target = target;
        }
        Some(record)
    }

    pub(super) fn receive(&self, record: Record<'_>) {
        if let Err(record) = self.inbox.push(record) {
            Refusal::because(DeadLetterReason::Gone).apply(record);
        }
    }
}
