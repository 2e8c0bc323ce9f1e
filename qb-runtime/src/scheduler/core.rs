//! The parts of one core.
//!
//! User code can call back into the core at any time, so every part works through `&self`, and none stays borrowed
//! while user code runs. `Drop` counts as user code.

use std::sync::Arc;

use super::deferred::DeferredQueue;
use super::delivery::deadlock::DeadlockCheck;
use super::delivery::gate::Gate;
use super::guests::Guests;
use super::io::IoDriver;
use super::lifecycle::open_requests::OpenRequests;
use super::lifecycle::supervisor::Supervisors;
use super::message::header::{Info, Route};
use super::message::protocol::CoreProtocol;
use super::message::rejection::Rejection;
use super::message::reply_to::ReplyTo;
use super::shared::Shared;
use super::slots::slot::CoreSlot;
use super::slots::table::SlotTable;
use super::slots::tombstones::Tombstones;
use super::time::tickers::Tickers;
use super::time::timers::Timers;
use super::transport::lanes::Lanes;
use super::transport::port::Port;
use super::transport::queues::Queues;
use super::turn::TurnState;
use crate::outcome::ActorId;
use crate::raw::{Protocol, scoped_thread_local};

scoped_thread_local! {
    /// The core that is running on this thread, if any.
    pub struct Current: Core
}

pub struct Core {
    pub(super) queues: Queues,
    pub(super) slots: SlotTable,
    pub(super) turn: TurnState,
    pub(super) gate: Gate,
    pub(super) port: &'static Port,
    pub(super) deferred: DeferredQueue,
    pub(super) lanes: Lanes,
    pub(super) timers: Timers,
    pub(super) tickers: Tickers,
    pub(super) io: IoDriver,
    pub(super) guests: Guests,
    pub(super) supervisors: Supervisors,
    pub(super) requests: OpenRequests,
    pub(super) exits: Tombstones,
    pub(super) deadlocks: DeadlockCheck,
    pub(super) index: usize,
    pub(super) shared: Arc<Shared>,
}

impl Protocol for CoreProtocol {
    type Route = Route;
    type Info = Info;
    type Core = Core;
    type Slot = CoreSlot;
    type Rejection = Rejection;
    type Asker = ReplyTo;
}

impl Core {
    pub fn new(shared: Arc<Shared>, index: usize) -> Self {
        let port = shared.ports[index];
        let core = Self {
            queues: Queues::default(),
            slots: SlotTable::new(port),
            turn: TurnState::new(&port.metrics.turn_sample),
            port,
            gate: Gate::default(),
            deferred: DeferredQueue::default(),
            lanes: Lanes::new(&shared.ports, port),
            timers: Timers::default(),
            tickers: Tickers::default(),
            io: IoDriver::default(),
            guests: Guests::default(),
            supervisors: Supervisors::default(),
            requests: OpenRequests::default(),
            exits: Tombstones::default(),
            deadlocks: DeadlockCheck::default(),
            index,
            shared,
        };
        core.turn.set_traced(core.shared.settings.follows_spans);
        core.update_fast_send();
        core
    }

    /// Runs `call` on the core of the actor that the caller holds a `Ctx` of.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn running<R>(call: impl FnOnce(&Self) -> R) -> R {
        Current::with(|core| call(core.expect("a Ctx exists only on its actor's core")))
    }

    /// Whether `id` is of this core.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn owns(&self, id: ActorId) -> bool {
        id.port() == self.slots.port_number()
    }
}

/// The parts that higher layers may use. What they must not call on a part is private to the scheduler.
impl Core {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn slots(&self) -> &SlotTable {
        &self.slots
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn turn(&self) -> &TurnState {
        &self.turn
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn supervisors(&self) -> &Supervisors {
        &self.supervisors
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn port(&self) -> &'static Port {
        self.port
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn index(&self) -> usize {
        self.index
    }
}
