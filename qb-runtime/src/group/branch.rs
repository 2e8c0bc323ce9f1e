//! Who is subscribed to a topic. Each core with subscribers has a branch, and the topic's hub knows only the branches.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::outcome::ActorId;
use crate::raw::{Pooled, Resident};
use crate::scheduler::{Core, Current, Kind, Role, Slot, errand};

/// No user code runs under its lock.
#[derive(Default)]
pub struct Hub(Mutex<Audience>);

#[derive(Clone, Default)]
pub struct Audience {
    pub branches: Arc<[ActorId]>,
    pub subscribers: usize,
    /// Subscriptions are ranked in the order they were made.
    pub next_rank: u64,
}

/// Subscribers and their ranks, oldest first.
type Roll = Rc<[(u64, ActorId)]>;

/// It has an entry of its own, which publications are addressed to, for as long as it has subscribers.
pub struct Branch {
    id: ActorId,
    hub: Weak<Hub>,
    members: RefCell<Members>,
}

#[derive(Default)]
struct Members {
    by_rank: BTreeMap<u64, ActorId>,
    /// From a subscriber to its subscription.
    subscriptions: FxHashMap<ActorId, ActorId>,
    /// A copy of `by_rank` that handlers cannot disturb, kept until the next change.
    roll: Option<Roll>,
}

/// An entry that its actor owns.
struct Subscription {
    branch: Rc<Branch>,
    rank: u64,
}

impl Resident<Kind> for Rc<Branch> {
    const KIND: &'static Kind = &Kind::of::<Branch>(Role::Other);
}

impl Resident<Kind> for Subscription {
    const KIND: &'static Kind = &Kind::of::<Self>(Role::Other);
}

impl Hub {
    pub fn audience(&self) -> Audience {
        self.0.lock().clone()
    }

    pub fn subscribers(&self) -> usize {
        self.0.lock().subscribers
    }

    pub fn subscribe(self: &Arc<Self>, core: &Core, actor: ActorId) -> bool {
        let Some(actor_slot) = core.actor_slot(actor) else {
            return false;
        };
        let mut audience = self.0.lock();
        let branch = audience.branch_on(core).unwrap_or_else(|| {
            let branch = Branch::open(core, Arc::downgrade(self));
            let branches = audience.branches.iter().copied();
            audience.branches = branches.chain([branch.id]).collect();
            branch
        });
        let mut members = branch.members.borrow_mut();
        if members.subscriptions.contains_key(&actor) {
            return false;
        }
        let rank = audience.next_rank;
        audience.next_rank += 1;
        audience.subscribers += 1;

        let (id, slot) = core.open_entry::<Subscription>();
        slot.body.put(Pooled::new(Subscription {
            branch: branch.clone(),
            rank,
        }));
        core.adopt(actor, actor_slot, id, slot);
        members.by_rank.insert(rank, actor);
        members.subscriptions.insert(actor, id);
        members.roll = None;
        true
    }

    pub fn unsubscribe(&self, core: &Core, actor: ActorId) -> bool {
        let branch = self.0.lock().branch_on(core);
        let subscription =
            branch.and_then(|branch| branch.members.borrow().subscriptions.get(&actor).copied());
        subscription.map(|id| core.remove(id)).is_some()
    }
}

/// Nobody can publish any more, and nothing published is still on its way.
impl Drop for Hub {
    fn drop(&mut self) {
        for &id in self.0.get_mut().branches.iter() {
            errand(id, move |core| {
                if let Some(core) = core
                    && let Some(slot) = core.slot(id)
                {
                    Branch::in_slot(slot).dissolve(core);
                }
            });
        }
    }
}

impl Audience {
    fn branch_on(&self, core: &Core) -> Option<Rc<Branch>> {
        let is_here = |id: &&ActorId| id.port() == core.port.number;
        let slot = core.slot(*self.branches.iter().find(is_here)?)?;
        Some(Branch::in_slot(slot))
    }
}

impl Branch {
    fn open(core: &Core, hub: Weak<Hub>) -> Rc<Self> {
        let (id, slot) = core.open_entry::<Rc<Self>>();
        let branch = Rc::new(Self {
            id,
            hub,
            members: RefCell::default(),
        });
        slot.body.put(Pooled::new(branch.clone()));
        branch
    }

    pub fn in_slot(slot: &Slot) -> Rc<Self> {
        let branch = slot.body.lend::<Rc<Self>>();
        Rc::clone(&branch.expect("a branch's id leads to the branch"))
    }

    pub fn roll(&self) -> Roll {
        let Members { by_rank, roll, .. } = &mut *self.members.borrow_mut();
        roll.get_or_insert_with(|| by_rank.iter().map(|(&rank, &id)| (rank, id)).collect())
            .clone()
    }

    fn dissolve(&self, core: &Core) {
        for (_, actor) in self.roll().iter() {
            let subscription = self.members.borrow().subscriptions[actor];
            core.remove(subscription);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Branch { id, hub, members } = &*self.branch;
        let mut members = members.borrow_mut();
        if let Some(actor) = members.by_rank.remove(&self.rank) {
            members.subscriptions.remove(&actor);
        }
        members.roll = None;
        let was_last = members.by_rank.is_empty();
        drop(members);

        if let Some(hub) = hub.upgrade() {
            let mut audience = hub.0.lock();
            audience.subscribers -= 1;
            if was_last {
                let others = audience.branches.iter().filter(|&other| other != id);
                audience.branches = others.copied().collect();
            }
        }
        if was_last {
            Current::with(|core| core.into_iter().for_each(|core| core.remove(*id)));
        }
    }
}
