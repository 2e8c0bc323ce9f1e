//! Who is subscribed to a topic. Each core keeps its own subscribers, and the topic knows only which cores have any.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::outcome::ActorId;
use crate::raw::{HasVTable, Pooled};
use crate::scheduler::{Core, CoreSlot, Current, Role, VTable, run_on_core_of};

/// No user code runs under its lock.
#[derive(Default)]
pub struct TopicState(Mutex<Subscribers>);

#[derive(Clone, Default)]
pub struct Subscribers {
    /// The `CoreSubscribers` entry of each core that has one.
    pub core_entries: Arc<[ActorId]>,
    pub subscribers: usize,
    /// Subscriptions are ranked in the order they were made.
    pub next_rank: u64,
}

/// Subscribers and their ranks, oldest first.
type Snapshot = Rc<[(u64, ActorId)]>;

/// One core's subscribers to one topic. It has an entry of its own, which publications are addressed to, for as long as it has subscribers.
pub struct CoreSubscribers {
    id: ActorId,
    state: Weak<TopicState>,
    members: RefCell<Members>,
}

#[derive(Default)]
struct Members {
    by_rank: BTreeMap<u64, ActorId>,
    /// From a subscriber to its subscription.
    subscriptions: FxHashMap<ActorId, ActorId>,
    /// A copy of `by_rank` that handlers cannot disturb, kept until the next change.
    snapshot: Option<Snapshot>,
}

/// An entry that its actor owns.
struct Subscription {
    local: Rc<CoreSubscribers>,
    rank: u64,
}

impl HasVTable<VTable> for Rc<CoreSubscribers> {
    const VTABLE: &'static VTable = &VTable::of::<CoreSubscribers>(Role::Other);
}

impl HasVTable<VTable> for Subscription {
    const VTABLE: &'static VTable = &VTable::of::<Self>(Role::Other);
}

impl TopicState {
    pub fn snapshot(&self) -> Subscribers {
        self.0.lock().clone()
    }

    pub fn subscribers(&self) -> usize {
        self.0.lock().subscribers
    }

    pub fn subscribe(self: &Arc<Self>, core: &Core, actor: ActorId) -> bool {
        let Some(actor_slot) = core.slots().actor(actor) else {
            return false;
        };
        let mut all = self.0.lock();
        let local = all.on_core(core).unwrap_or_else(|| {
            let local = CoreSubscribers::open(core, Arc::downgrade(self));
            let core_entries = all.core_entries.iter().copied();
            all.core_entries = core_entries.chain([local.id]).collect();
            local
        });
        let mut members = local.members.borrow_mut();
        if members.subscriptions.contains_key(&actor) {
            return false;
        }
        let rank = all.next_rank;
        all.next_rank += 1;
        all.subscribers += 1;

        let (id, slot) = core.slots().insert::<Subscription>();
        slot.value.put(Pooled::new(Subscription {
            local: local.clone(),
            rank,
        }));
        core.slots().adopt(actor, actor_slot, id, slot);
        members.by_rank.insert(rank, actor);
        members.subscriptions.insert(actor, id);
        members.snapshot = None;
        true
    }

    pub fn unsubscribe(&self, core: &Core, actor: ActorId) -> bool {
        let local = self.0.lock().on_core(core);
        let subscription =
            local.and_then(|local| local.members.borrow().subscriptions.get(&actor).copied());
        subscription.map(|id| core.remove(id)).is_some()
    }
}

/// Nobody can publish any more, and nothing published is still on its way.
impl Drop for TopicState {
    fn drop(&mut self) {
        for &id in self.0.get_mut().core_entries.iter() {
            run_on_core_of(id, move |core| {
                if let Some(core) = core
                    && let Some(slot) = core.slots().get(id)
                {
                    CoreSubscribers::in_slot(slot).unsubscribe_all(core);
                }
            });
        }
    }
}

impl Subscribers {
    fn on_core(&self, core: &Core) -> Option<Rc<CoreSubscribers>> {
        let is_here = |id: &&ActorId| id.port() == core.port().number;
        let slot = core.slots().get(*self.core_entries.iter().find(is_here)?)?;
        Some(CoreSubscribers::in_slot(slot))
    }
}

impl CoreSubscribers {
    fn open(core: &Core, state: Weak<TopicState>) -> Rc<Self> {
        let (id, slot) = core.slots().insert::<Rc<Self>>();
        let local = Rc::new(Self {
            id,
            state,
            members: RefCell::default(),
        });
        slot.value.put(Pooled::new(local.clone()));
        local
    }

    pub fn in_slot(slot: &CoreSlot) -> Rc<Self> {
        let local = slot.value.borrow_mut::<Rc<Self>>();
        Rc::clone(&local.expect("the entry holds a core's subscribers"))
    }

    pub fn snapshot(&self) -> Snapshot {
        let Members {
            by_rank, snapshot, ..
        } = &mut *self.members.borrow_mut();
        snapshot
            .get_or_insert_with(|| by_rank.iter().map(|(&rank, &id)| (rank, id)).collect())
            .clone()
    }

    fn unsubscribe_all(&self, core: &Core) {
        for (_, actor) in self.snapshot().iter() {
            let subscription = self.members.borrow().subscriptions[actor];
            core.remove(subscription);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let CoreSubscribers { id, state, members } = &*self.local;
        let mut members = members.borrow_mut();
        if let Some(actor) = members.by_rank.remove(&self.rank) {
            members.subscriptions.remove(&actor);
        }
        members.snapshot = None;
        let was_last = members.by_rank.is_empty();
        drop(members);

        if let Some(state) = state.upgrade() {
            let mut all = state.0.lock();
            all.subscribers -= 1;
            if was_last {
                let others = all.core_entries.iter().filter(|&other| other != id);
                all.core_entries = others.copied().collect();
            }
        }
        if was_last {
            Current::with(|core| {
                if let Some(core) = core {
                    core.remove(*id);
                }
            });
        }
    }
}
