//! The state of one core. Its behaviour is spread over the files beside this one, a topic each.
//!
//! User code calls back into the core at any time, so everything is behind `&self`, and no `RefCell` that such a call
//! could reach is borrowed while user code runs. `Drop` counts as user code.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::io::Io;
use super::lanes::Lanes;
use super::message::Queue;
use super::slot::NO_SLOT;
use super::timers::Timers;
use super::tombstones::Tombstones;
use super::{Chore, Info, Port, ReturnPath, Route, Shared, Sighting, Slot};
use crate::outcome::{ActorId, Failure};
use crate::raw::{Table, scoped_thread_local};

scoped_thread_local! {
    /// The core that is running on this thread, if any.
    pub struct Current: Core
}

pub struct Core {
    pub(super) local: Queue,
    /// This core's port while a send to it needs no check, and otherwise 0.
    pub(super) fast_port: Cell<usize>,
    pub(super) slots: Table<Slot>,
    pub(super) turn: TurnState,
    pub port: &'static Port,
    pub(super) port_number: usize,
    /// Applied to the key of a slot that opens. An inspected core masks the port, so that no record takes the fast path.
    pub(super) key_mask: Cell<u64>,
    /// Requests are being followed, so no send takes a fast path either.
    pub(super) is_tracing: Cell<bool>,
    pub(super) first_free: Cell<u32>,
    /// The first generation that this engine uses, by chunk of slots.
    pub(super) floors: Arc<[u32]>,
    /// Passed to records that need no slot.
    pub(super) no_slot: Slot,

    pub(super) chores: RefCell<VecDeque<Chore>>,
    /// The actor whose async handler began in the turn in progress.
    pub(super) unpolled_task: Cell<Option<ActorId>>,
    /// The first failure of the turn in progress.
    pub(super) failure: RefCell<Option<Failure>>,
    /// Replies dropped in the turn in progress. How the turn ends decides what their askers hear.
    pub(super) orphans: RefCell<Vec<ReturnPath>>,

    pub(super) lanes: Lanes,
    /// The batch last taken from the inbox.
    pub(super) mail: RefCell<Queue>,
    pub(super) mail_waited: Cell<u32>,
    pub(super) had_mail: Cell<bool>,
    pub(super) catching_up: RefCell<VecDeque<ActorId>>,
    pub(super) tickers: RefCell<BTreeSet<ActorId>>,
    pub(super) timers: RefCell<Timers>,
    pub(super) io: OnceCell<Box<dyn Io>>,
    pub(super) tombstones: RefCell<Tombstones>,
    pub(super) heirs: RefCell<FxHashMap<ActorId, ActorId>>,
    pub(super) is_overloaded: Cell<bool>,
    pub(super) cause_of_death: OnceCell<Failure>,

    pub index: usize,
    pub shared: Arc<Shared>,
}

/// On whose behalf the core is running code.
pub(super) struct TurnState {
    pub actor: Cell<Option<ActorId>>,
    pub sender: Cell<Option<ActorId>>,
    pub info: Cell<&'static Info>,
    /// The actor whose async handler is being polled.
    pub awaiting: Cell<Option<ActorId>>,
    /// Identifies the waker that it is polled with.
    pub waker_data: Cell<*const ()>,
}

#[derive(Clone, Copy)]
pub struct SavedTurn {
    pub actor: Option<ActorId>,
    pub sender: Option<ActorId>,
    pub info: &'static Info,
}

impl SavedTurn {
    pub const NOBODY: Self = Self {
        actor: None,
        sender: None,
        info: Info::NO_EVENT,
    };
}

impl Core {
    pub fn new(shared: Arc<Shared>, index: usize) -> Self {
        let port = shared.ports[index];
        let core = Self {
            local: Queue::default(),
            fast_port: Cell::new(0),
            slots: Table::default(),
            turn: TurnState {
                actor: Cell::new(None),
                sender: Cell::new(None),
                info: Cell::new(Info::NO_EVENT),
                awaiting: Cell::new(None),
                waker_data: Cell::new(std::ptr::null()),
            },
            port,
            port_number: port.number,
            key_mask: Cell::new(u64::MAX),
            is_tracing: Cell::new(false),
            first_free: Cell::new(NO_SLOT),
            floors: port.ids.lock().floors(),
            no_slot: Slot::vacant(port.own_id()),
            chores: RefCell::default(),
            unpolled_task: Cell::new(None),
            failure: RefCell::default(),
            orphans: RefCell::default(),
            lanes: Lanes::new(&shared.ports, port),
            mail: RefCell::default(),
            mail_waited: Cell::new(0),
            had_mail: Cell::new(false),
            catching_up: RefCell::default(),
            tickers: RefCell::default(),
            timers: RefCell::default(),
            io: OnceCell::new(),
            tombstones: RefCell::default(),
            heirs: RefCell::default(),
            is_overloaded: Cell::new(false),
            cause_of_death: OnceCell::new(),
            index,
            shared,
        };
        core.set_inspected(core.shared.settings.is_inspected);
        core.refresh_fast_port();
        core
    }

    /// Runs `call` on the core of the actor that the caller holds a `Ctx` of.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn running<R>(call: impl FnOnce(&Self) -> R) -> R {
        Current::with(|core| call(core.expect("a Ctx exists only on its actor's core")))
    }

    #[inline]
    pub(super) fn is_inspected(&self) -> bool {
        self.key_mask.get() != u64::MAX
    }

    /// When it ends, each slot opens again after its next record.
    pub(super) fn set_inspected(&self, is_inspected: bool) {
        if is_inspected {
            self.key_mask.set(ActorId::LOCAL_BITS);
            self.all_slots().for_each(Slot::close);
        } else {
            self.key_mask.set(u64::MAX);
        }
    }

    pub(super) fn refresh_fast_port(&self) {
        self.fast_port
            .set(if self.port.gates.is_empty() && !self.is_tracing.get() {
                self.port_number
            } else {
                0
            });
    }

    #[inline]
    pub fn current_actor(&self) -> Option<ActorId> {
        self.turn.actor.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn current_sender(&self) -> Option<ActorId> {
        self.turn.sender.get()
    }

    #[inline]
    pub fn awaiting_actor(&self) -> Option<ActorId> {
        self.turn.awaiting.get()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn saved_turn(&self) -> SavedTurn {
        SavedTurn {
            actor: self.turn.actor.get(),
            sender: self.turn.sender.get(),
            info: self.turn.info.get(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn set_turn(&self, turn: SavedTurn) {
        self.turn.actor.set(turn.actor);
        self.turn.sender.set(turn.sender);
        self.turn.info.set(turn.info);
    }

    /// From here on, sends come from the route's target and a panic is its failure.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_turn(&self, route: Route, info: &'static Info) {
        self.shared.observe(|| Sighting::Delivery(route, info));
        self.act_for(Some(route.target), route.sender, info);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn act_for(&self, actor: Option<ActorId>, sender: Option<ActorId>, info: &'static Info) {
        self.set_turn(SavedTurn {
            actor,
            sender,
            info,
        });
        if self.is_inspected() {
            self.publish_turn();
        }
    }

    /// A record for an entry goes on as a turn of the entry's owner.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn hand_turn_to(&self, owner: Option<ActorId>, entry: &Slot) {
        self.turn.actor.set(owner);
        if self.is_inspected() {
            self.inspect_turn_from(entry);
        }
    }

    /// The turn goes on with work that was resting in this slot.
    #[cold]
    pub(super) fn inspect_turn_from(&self, slot: &Slot) {
        self.publish_turn();
        self.follow_from(slot);
    }

    /// Runs code that belongs to no actor, such as a hook, in the middle of whatever is going on.
    pub fn aside<R>(&self, code: impl FnOnce() -> R) -> R {
        let interrupted = self.saved_turn();
        self.set_turn(SavedTurn::NOBODY);
        let result = code();
        self.set_turn(interrupted);
        result
    }
}
