//! Sending: into this core's own queue, a lane to a peer, or the inbox of a core that is neither.

use std::mem::MaybeUninit;

use super::gate::Output;
use super::hook::{is_in_hook, mark_as_from_hook};
use crate::outcome::{ActorId, DeadLetterReason};
use crate::raw::{Consumer, Payload, Producer, size_in_queue};
use crate::scheduler::core::{Core, Current};
use crate::scheduler::message::header::{Class, Info, Route};
use crate::scheduler::message::protocol::{CoreProtocol, Record};
use crate::scheduler::message::rejection::Rejection;
use crate::scheduler::message::traced::attach_span;
use crate::scheduler::observe::spans::may_trace;
use crate::scheduler::slots::slot::CoreSlot;
use crate::scheduler::transport::lanes::drain_lane;
use crate::scheduler::transport::port::Port;

/// The fast paths are compiled once per type of record, which a debug build is better off without. Tests keep them, so
/// that they run the code that a release does.
pub const HAS_FAST_PATHS: bool = cfg!(any(not(debug_assertions), feature = "testkit"));

/// Sends from the actor whose turn it is, if any.
#[cfg(any(not(debug_assertions), feature = "testkit"))]
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn send<M: Payload<CoreProtocol>>(target: ActorId, message: M) {
    Current::with(
        #[cfg_attr(not(debug_assertions), inline(always))]
        |core| {
            let sender = core.and_then(|core| core.turn.actor());
            send_from(core, Route { target, sender }, message)
        },
    );
}

/// A function of its own, because the compiler also walks a branch that a constant rules out.
#[cfg(not(any(not(debug_assertions), feature = "testkit")))]
pub fn send<M: Payload<CoreProtocol>>(target: ActorId, message: M) {
    fn send_staged(mut record: Record<'_>) {
        Current::with(|core| {
            record.route.sender = core.and_then(|core| core.turn.actor());
            send_record(core, record);
        });
    }
    send_staged(Record::new(
        Route::to(target),
        message,
        &mut MaybeUninit::uninit(),
    ));
}

/// `core` is the core of the calling thread.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn send_from<M: Payload<CoreProtocol>>(core: Option<&Core>, route: Route, message: M) {
    (const {
        if HAS_FAST_PATHS {
            send_fast::<M>
        } else {
            send_plainly::<M>
        }
    })(core, route, message);
}

/// `send_from` without the fast paths, for records that are rare.
#[inline]
pub fn send_plainly<M: Payload<CoreProtocol>>(core: Option<&Core>, route: Route, message: M) {
    send_record(
        core,
        Record::new(route, message, &mut MaybeUninit::uninit()),
    );
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn send_fast<M: Payload<CoreProtocol>>(core: Option<&Core>, route: Route, message: M) {
    match core {
        Some(core) if core.queues.is_fast_target(route.target) => {
            core.queues.local().push(route, message)
        }
        _ => send_checked(core, route, message),
    }
}

/// Not inlined, so that handlers stay small enough to be inlined themselves.
#[inline(never)]
fn send_checked<M: Payload<CoreProtocol>>(core: Option<&Core>, route: Route, message: M) {
    match core {
        Some(core) if core.queues.is_direct_target(route.target) => {
            send_counted(core, route, message)
        }
        _ => send_elsewhere(core, route, message),
    }
}

/// To this core, on which some actor has a capacity.
#[inline(never)]
fn send_counted<M: Payload<CoreProtocol>>(core: &Core, route: Route, message: M) {
    match core.claim_local(route.target, is_event::<M>()) {
        Some(target) => {
            let route = Route { target, ..route };
            core.queues.local().push_in_tail_position(route, message)
        }
        None => send_elsewhere(Some(core), route, message),
    }
}

/// To another core, or in need of a check that the faster paths leave out.
#[inline(never)]
fn send_elsewhere<M: Payload<CoreProtocol>>(core: Option<&Core>, route: Route, message: M) {
    let size = const { size_in_queue::<CoreProtocol, M>() };
    match core.and_then(|core| core.claim_lane(route.target, is_event::<M>(), size)) {
        Some((target, lane)) => lane.push(Route { target, ..route }, message),
        None => send_plainly(core, route, message),
    }
}

const fn is_event<M: Payload<CoreProtocol>>() -> bool {
    matches!(M::INFO.class, Class::Event)
}

pub fn send_record(core: Option<&Core>, record: Record<'_>) {
    if is_in_hook() {
        mark_as_from_hook(record, |record| enqueue(core, record));
    } else if may_trace() {
        attach_span(record, |record| enqueue(core, record));
    } else {
        enqueue(core, record);
    }
}

pub(super) fn enqueue(core: Option<&Core>, record: Record<'_>) {
    // The runtime's own work must go on whatever becomes of the turn. Where it is output, its sender calls `emit`.
    if let Some(core) = core.filter(|core| core.gate.is_closed())
        && record.info().class != Class::Control
    {
        return core.gate.hold(Output::Record(record.into_pooled()));
    }
    let port = Port::of(record.route.target);
    let Some(record) = port.claim_capacity(record) else {
        return;
    };
    match core {
        Some(core) if core.owns(record.route.target) => core.queues.local().push_record(record),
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
    /// Takes a lane that has woken to the core that reads it.
    pub(in crate::scheduler) fn hand_over_lane(&self, lane: Consumer<CoreProtocol>) {
        self.receive(Record::new(
            Route::to(self.own_id()),
            WokenLane(lane),
            &mut MaybeUninit::uninit(),
        ));
    }

    fn receive(&self, record: Record<'_>) {
        if let Err(record) = self.inbox.push(record) {
            Rejection::because(DeadLetterReason::Gone).apply(record);
        }
    }
}

struct WokenLane(Consumer<CoreProtocol>);

impl Payload<CoreProtocol> for WokenLane {
    const INFO: &'static Info = &Info::unnamed(Class::Control);

    fn deliver(self, _: Route, core: &Core, _: &CoreSlot) {
        core.lanes.add_inbound(self.0);
    }

    fn reject(self, _: Route, why: &Rejection) {
        drain_lane(self.0, |record| why.apply(record));
    }
}

impl Core {
    /// The target to put on a record for this core, unless its actor is nearly full.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn claim_local(&self, target: ActorId, is_event: bool) -> Option<ActorId> {
        if is_event {
            self.port.inbox.capacities.try_claim_local(target)
        } else {
            Some(target)
        }
    }

    /// The target to put on a record of `size` bytes for another core of the engine, and the lane that has room for it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn claim_lane(
        &self,
        mut target: ActorId,
        is_event: bool,
        size: usize,
    ) -> Option<(ActorId, &Producer<CoreProtocol>)> {
        let peer = self.lanes.direct_peer(target.port())?;
        let capacities = &peer.port.inbox.capacities;
        if is_event && !capacities.is_empty() {
            target = capacities.claim(target)?;
        }
        let lane = peer
            .lane_with_room(size)
            .unwrap_or_else(|| self.lanes.make_room(peer, size));
        Some((target, lane))
    }

    /// Sends skip every check, unless records must be wrapped or held or, for a send to this core, an actor here has a capacity.
    pub(in crate::scheduler) fn update_fast_send(&self) {
        let wraps = self.turn.is_traced() || self.gate.is_closed() || is_in_hook();
        self.lanes.set_direct(!wraps);
        self.queues.set_direct_port(
            (!wraps).then_some(self.port.number),
            !self.port.inbox.capacities.is_empty(),
        );
    }
}
