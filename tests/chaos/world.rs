//! What the driver and all actors share: the dice, the addresses, and the things that anybody may do.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::{Backoff, EngineHandle, GiveUp, Pool, RestartScope, SendError, Slot, Topic};

use crate::ledger::{Duty, Ledger, Sender, Stream, Token, TokenId, planned_panic, then_drop};
use crate::node::{BigNote, Node, Note, Picky, Rumour, SlowNote, Stamp};

/// Longer than any run.
pub const FOR_EVER: Duration = Duration::from_secs(3600);

pub struct World {
    pub ledger: Ledger,
    pub cores: usize,
    pub topic: Topic<Rumour>,
    /// The shutdown comes in the midst of things, so a backoff need never end.
    pub ends_abruptly: bool,
    dice: Mutex<fastrand::Rng>,
    /// Each deed of an actor takes one, so every run comes to rest.
    fuel: AtomicUsize,
    /// One chance in this many at each place where user code can fail.
    fault_odds: usize,
    /// Dead ones too.
    addresses: Mutex<Vec<Addr<Node>>>,
    /// Those of them that have a capacity.
    bounded: Mutex<Vec<Addr<Node>>>,
    pools: Mutex<Vec<Pool<Node>>>,
    pub roots: Mutex<Vec<Addr<Node>>>,
    reserved: Mutex<Vec<Slot<Node>>>,
}

impl World {
    pub fn new(mut dice: fastrand::Rng, ledger: Ledger, cores: usize) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            cores,
            topic: Topic::new(),
            ends_abruptly: dice.bool(),
            fuel: AtomicUsize::new(dice.usize(20..600)),
            fault_odds: [12, 40, 150, 1000][dice.usize(..4)],
            dice: Mutex::new(dice),
            addresses: Mutex::default(),
            bounded: Mutex::default(),
            pools: Mutex::default(),
            roots: Mutex::default(),
            reserved: Mutex::default(),
        })
    }

    pub fn roll(&self, range: Range<usize>) -> usize {
        self.dice.lock().usize(range)
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.roll(0..odds) == 0
    }

    pub fn delay(&self) -> Duration {
        Duration::from_micros([0, 1, 50, 200, 1000][self.roll(0..5)])
    }

    pub fn take_fuel(&self) -> bool {
        let less = |fuel: usize| fuel.checked_sub(1);
        self.fuel
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, less)
            .is_ok()
    }

    pub fn calm_down(&self) {
        self.fuel.store(0, Ordering::SeqCst);
    }

    pub fn is_faulty(&self) -> bool {
        self.one_in(self.fault_odds) && self.take_fuel()
    }

    pub fn maybe_panic(&self) {
        if self.is_faulty() {
            planned_panic();
        }
    }

    /// A token whose `Drop` may panic.
    pub fn risky_token(&self, duty: Duty) -> Token {
        let mut token = self.ledger.token(duty);
        token.panics_when_dropped = self.one_in(3) && self.is_faulty();
        token
    }

    /// Mostly a young one, since the old are mostly dead.
    pub fn anybody(&self) -> Addr<Node> {
        let addresses = self.addresses.lock();
        let among = if self.one_in(3) { usize::MAX } else { 6 };
        addresses[self.roll(addresses.len().saturating_sub(among)..addresses.len())]
    }

    pub fn somebody_with_little_room(&self) -> Addr<Node> {
        let youngest = self.bounded.lock().last().copied();
        youngest.unwrap_or_else(|| self.anybody())
    }

    /// One of the youngest.
    pub fn any_pool(&self) -> Option<Pool<Node>> {
        let pools = self.pools.lock();
        pools
            .iter()
            .rev()
            .take(self.roll(1..4))
            .next_back()
            .cloned()
    }

    pub fn introduce(&self, addr: Addr<Node>) {
        self.addresses.lock().push(addr);
    }

    pub fn introduce_pool(&self, pool: Pool<Node>) {
        let members = pool.members();
        let ids: Vec<_> = members.iter().map(|member| member.id()).collect();
        self.ledger.books().note_pool(&ids);
        self.addresses.lock().extend(members);
        self.pools.lock().push(pool);
    }

    pub fn stamp(&self, from: Sender, to: Addr<Node>) -> Stamp {
        Stamp {
            token: self.risky_token(Duty::Event),
            from,
            to: to.id(),
            stream: Stream::Plain,
        }
    }

    pub fn stamp_job(&self, from: Sender, pool: &Pool<Node>) -> Stamp {
        Stamp {
            stream: Stream::Queued,
            ..self.stamp(from, pool.members()[0])
        }
    }

    fn send_job(&self, from: Sender, pool: &Pool<Node>) {
        let stamp = || self.stamp_job(from, pool);
        match self.roll(0..40) {
            0 => (0..self.roll(900..1400)).for_each(|_| pool.send(Note(stamp()))),
            1..4 => pool.send(BigNote(stamp(), [0xA5; _])),
            4..10 => take_back(pool.try_send(Note(stamp()))),
            10..15 => pool.send(Picky(self.stamp(Sender::Unordered, pool.members()[0]))),
            15..25 => pool.send(SlowNote(stamp())),
            _ => pool.send(Note(stamp())),
        }
    }

    pub fn send_something(&self, from: Sender, engine: &EngineHandle) {
        if let Some(pool) = self.any_pool().filter(|_| self.one_in(4)) {
            return self.send_job(from, &pool);
        }
        let to = self.anybody();
        let stamp = || self.stamp(from, to);
        let rumour = || Rumour(Arc::new(self.ledger.token(Duty::None)), from);
        match self.roll(0..100) {
            0 => (0..self.roll(1..1200)).for_each(|_| to.send(Note(stamp()))),
            1..5 => engine.broadcast(rumour()),
            5..10 => to.send(BigNote(stamp(), [0xA5; _])),
            10..20 => to.id().send_dyn(Note(stamp())),
            20..30 => to.recipient().send(Note(stamp())),
            30..40 => take_back(to.try_send(Note(stamp()))),
            40..55 => to.send(Picky(stamp())),
            55..70 => to.send(SlowNote(stamp())),
            70..78 => _ = self.topic.publish(rumour()),
            _ => to.send(Note(stamp())),
        }
    }

    pub fn end_somebody(&self) {
        if self.one_in(2) {
            self.anybody().stop();
        } else {
            self.anybody().kill();
        }
    }

    pub fn spawn_root(self: &Arc<Self>, engine: &EngineHandle) {
        if self.one_in(8) {
            let factory = self.factory(None);
            let pool = engine.pool(self.roll(1..6), self.policy(), move |_| factory());
            self.roots.lock().extend(pool.members());
            return self.introduce_pool(pool);
        }
        let slot = engine.reserve_on(self.roll(0..self.cores));
        self.roots.lock().push(slot.addr());
        self.take_slot(slot, None);
    }

    /// Makes the address known, and fills the slot now or leaves it to anybody.
    pub fn take_slot(self: &Arc<Self>, mut slot: Slot<Node>, parent: Option<TokenId>) {
        if self.one_in(6) {
            slot = slot.capacity(self.roll(1..5));
            self.bounded.lock().push(slot.addr());
        }
        self.introduce(slot.addr());
        if self.one_in(8) {
            self.reserved.lock().push(slot);
        } else {
            self.fill(slot, parent);
        }
    }

    pub fn settle_a_reservation(self: &Arc<Self>) {
        let slot = self.reserved.lock().pop();
        if let Some(slot) = slot.filter(|_| !self.one_in(3)) {
            self.fill(slot, None);
        }
    }

    pub fn cancel_reservations(&self) {
        let _dropped_after_the_lock = mem::take(&mut *self.reserved.lock());
    }

    fn fill(self: &Arc<Self>, slot: Slot<Node>, parent: Option<TokenId>) {
        if self.one_in(3) {
            let factory = self.factory(parent);
            slot.spawn(move || {
                let node = factory();
                then_drop(node, factory)
            });
        } else {
            slot.supervise(self.policy(), self.factory(parent));
        }
    }

    pub fn factory(self: &Arc<Self>, parent: Option<TokenId>) -> impl Fn() -> Node + use<> {
        // A factory that is never run may be dropped by whoever spawns, and the driver could not take a panic.
        let keepsake = match parent {
            Some(_) => self.risky_token(Duty::None),
            None => self.ledger.token(Duty::None),
        };
        let world = self.clone();
        move || {
            let _captured = &keepsake;
            world.maybe_panic();
            Node::new(&world, parent)
        }
    }

    pub fn policy(&self) -> Restart {
        use RestartScope::{OneForAll, OneForOne, RestForOne};
        if self.one_in(8) {
            return Restart::never();
        }
        let mut policy = Restart::on_failure()
            .limit(self.roll(1..6) as u32, Duration::from_secs(60))
            .scope([OneForOne, OneForOne, OneForAll, RestForOne][self.roll(0..4)]);
        if self.one_in(2) {
            let is_long = self.ends_abruptly && self.one_in(3);
            let pause = if is_long { FOR_EVER } else { self.delay() };
            policy = policy.backoff(Backoff::fixed(pause));
        }
        if self.one_in(3) {
            policy = policy.give_up(GiveUp::Stop);
        }
        if self.one_in(6) {
            policy = policy.health_check(Duration::from_micros(700), Duration::from_micros(300));
        }
        policy
    }
}

fn take_back(sent: Result<(), SendError<Note>>) {
    if let Err(refused) = sent {
        let Note(mut stamp) = refused.into_inner();
        stamp.token.panics_when_dropped = false;
        stamp.token.use_up();
    }
}
