//! A bank under crashes, failed commits, panics and sleeps, by seed. `QB_CRASH_SEEDS` says how many seeds.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use qb_runtime::prelude::*;
use qb_runtime::testkit::Sim;
use qb_runtime::{Entities, Entity, Store};
use serde::{Deserialize, Serialize};

use crate::size::size;
use crate::stores::on_every_store;
use crate::support::{HOUR, Log, ms};

const ACCOUNTS: u64 = 5;
const OPENING: i64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Payment {
    id: u32,
    from: u64,
    to: u64,
    amount: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Entry {
    Ordered(Payment),
    Paid(Payment),
    Received(Payment),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Book {
    balance: i64,
    entries: Vec<Entry>,
}

/// An account's entries, as somebody outside it has seen them.
#[event]
struct Seen(u64, Vec<Entry>);

#[derive(Clone)]
struct Conditions {
    rng: Arc<Mutex<Rng>>,
    /// In how many of a hundred turns an account panics, after it has made its changes.
    panics: u8,
    auditor: Recipient<Seen>,
    /// Lets accounts be seen past the runtime, as if it held no output back.
    leak: Option<Log<Seen>>,
}

#[actor]
struct Account {
    book: Book,
    me: Entity<Account>,
    conditions: Conditions,
}

impl Account {
    fn chance(&self, percent: u8) -> bool {
        self.conditions.rng.lock().u8(..100) < percent
    }

    fn seen(&self) -> Seen {
        Seen(
            self.me.key().as_str().parse().unwrap(),
            self.book.entries.clone(),
        )
    }

    fn end_turn(&self, ctx: &mut Ctx<Self>) -> Seen {
        if self.chance(self.conditions.panics) {
            // Unlike `panic!`, it prints nothing.
            std::panic::resume_unwind(Box::new("bad luck"));
        }
        if self.chance(15) {
            ctx.stop();
        }
        if let Some(leak) = &self.conditions.leak {
            leak.push(self.seen());
        }
        self.seen()
    }

    fn transfer(&mut self, payment: Payment, ctx: &mut Ctx<Self>) {
        self.book.balance -= payment.amount;
        self.book.entries.push(Entry::Paid(payment));
        ctx.send_durably(
            &self.me.entities().get(payment.to),
            AccountReceive { payment },
        );
    }
}

#[actor(durable = self.book)]
impl Account {
    #[call]
    fn pay(&mut self, payment: Payment, #[ctx] ctx: &mut Ctx<Self>) -> Seen {
        self.transfer(payment, ctx);
        self.conditions.auditor.send(self.seen());
        self.end_turn(ctx)
    }

    #[call]
    async fn pay_slowly(&mut self, payment: Payment, #[ctx] ctx: &mut Ctx<Self>) -> Seen {
        self.conditions.auditor.send(self.seen());
        self.transfer(payment, ctx);
        ask::sleep(ms(3)).await.unwrap();
        self.end_turn(ctx)
    }

    #[call]
    fn order(&mut self, payment: Payment, delay: Duration, #[ctx] ctx: &mut Ctx<Self>) -> Seen {
        self.book.entries.push(Entry::Ordered(payment));
        ctx.remind(&payment.id.to_string(), delay, AccountExecute { payment });
        self.end_turn(ctx)
    }

    #[call(wire)]
    fn execute(&mut self, payment: Payment, #[ctx] ctx: &mut Ctx<Self>) {
        self.transfer(payment, ctx);
        self.end_turn(ctx);
    }

    #[call(wire)]
    fn receive(&mut self, payment: Payment, #[ctx] ctx: &mut Ctx<Self>) {
        self.book.balance += payment.amount;
        self.book.entries.push(Entry::Received(payment));
        self.conditions.auditor.send(self.seen());
        self.end_turn(ctx);
    }

    #[call]
    fn look(&self, #[ctx] ctx: &mut Ctx<Self>) -> impl Ask<Reply = Seen> {
        let seen = self.end_turn(ctx);
        ask::sleep(Duration::ZERO).map(|()| seen)
    }

    #[call]
    fn book(&self) -> Book {
        self.book.clone()
    }
}

#[actor]
struct Auditor(Log<Seen>);

#[actor]
impl Auditor {
    #[on]
    fn seen(&self, seen: Seen) {
        self.0.push(seen);
    }
}

struct Bank<'a> {
    store: &'a Store,
    rng: Rng,
    seen: Log<Seen>,
    leaks: bool,
}

impl Bank<'_> {
    fn open(&mut self, panics: u8) -> (Sim, Entities<Account>, Recipient<Seen>) {
        let sim = Sim::from_builder(
            self.rng.u64(..),
            Engine::builder()
                .cores(self.rng.usize(1..4))
                .on_failure(|_| ()),
        );
        let auditor = sim.spawn(Auditor(self.seen.clone())).recipient();
        let conditions = Conditions {
            rng: Arc::new(Mutex::new(self.rng.fork())),
            panics,
            auditor,
            leak: self.leaks.then(|| self.seen.clone()),
        };
        let build = move |me| Account {
            book: Book {
                balance: OPENING,
                entries: Vec::new(),
            },
            me,
            conditions: conditions.clone(),
        };
        let builder = sim
            .entities("accounts")
            .idle(ms(self.rng.u64(1..40)))
            .max_awake(self.rng.usize(1..8));
        let accounts = builder.store(self.store).start(build).unwrap();
        (sim, accounts, auditor)
    }

    fn live_and_crash(&mut self, life: u32) {
        let (sim, accounts, auditor) = self.open(8);
        let rng = &mut self.rng;
        for id in (100 * life..).take(rng.usize(5..30)) {
            let payment = Payment {
                id,
                from: rng.u64(..ACCOUNTS),
                to: rng.u64(..ACCOUNTS),
                amount: rng.i64(1..30),
            };
            let account = accounts.get(payment.from);
            let request = match rng.u8(..10) {
                0..4 => account.pay(payment).boxed(),
                4..6 => account.pay_slowly(payment).boxed(),
                6..8 => account.order(payment, ms(rng.u64(..60))).boxed(),
                _ => account.look().boxed(),
            };
            request.send_to(auditor, |reply| reply.unwrap_or(Seen(0, Vec::new())));
            match rng.u8(..60) {
                0 => {
                    sim.fail_commits(1.0);
                    sim.advance(ms(rng.u64(9_900..10_100)));
                    sim.fail_commits(0.5);
                }
                1 if sim.cores() > 1 => sim.fail_core(0),
                2..8 => sim.fail_commits(rng.f64() * 0.7),
                8..45 => sim.advance(Duration::from_micros(rng.u64(..6000))),
                _ => {}
            }
        }
        if rng.u8(..8) > 0 {
            sim.crash();
        }
    }

    fn final_books(&mut self) -> Vec<Book> {
        let (sim, accounts, _) = self.open(0);
        sim.advance(HOUR);
        // Six panics in a row are rare, and would break the order of what they leave behind.
        assert!(sim.run(self.store.set_aside()).unwrap().is_empty());
        // A reply that needed a commit would never come.
        sim.fail_commits(1.0);
        (0..ACCOUNTS)
            .map(|key| sim.run(accounts.get(key).book()).unwrap())
            .collect()
    }
}

/// Returns how many payments there were.
fn run(seed: u64, store: &Store, leaks: bool) -> Result<usize, String> {
    let mut bank = Bank {
        store,
        rng: Rng::with_seed(seed),
        seen: Log::default(),
        leaks,
    };
    for life in 0..4 {
        bank.live_and_crash(life);
    }
    let books = bank.final_books();
    let require = |holds: bool, what: &str| {
        if holds {
            Ok(())
        } else {
            Err(format!("seed {seed}: {what}"))
        }
    };
    require(
        books.iter().map(|book| book.balance).sum::<i64>() == OPENING * ACCOUNTS as i64,
        "money was not conserved",
    )?;
    // A reply to a payment shows that payment, so this also finds one that was acknowledged and lost.
    for Seen(account, entries) in bank.seen.take() {
        require(
            books[account as usize].entries.starts_with(&entries),
            "output showed state that was lost",
        )?;
    }
    let of = |account: u64, pick: fn(&Entry) -> Option<Payment>| {
        books[account as usize].entries.iter().filter_map(pick)
    };
    let paid = |account| {
        of(account, |entry| {
            if let Entry::Paid(payment) = entry {
                Some(*payment)
            } else {
                None
            }
        })
    };
    let received = |account| {
        of(account, |entry| {
            if let Entry::Received(payment) = entry {
                Some(*payment)
            } else {
                None
            }
        })
    };
    let ordered = |account| {
        of(account, |entry| {
            if let Entry::Ordered(payment) = entry {
                Some(*payment)
            } else {
                None
            }
        })
    };
    let mut ids = BTreeSet::new();
    for from in 0..ACCOUNTS {
        require(
            paid(from).all(|payment| ids.insert(payment.id)),
            "a payment was made twice",
        )?;
        require(
            ordered(from).all(|payment| ids.contains(&payment.id)),
            "a reminder did not fire",
        )?;
        for to in 0..ACCOUNTS {
            let arrived = received(to).filter(|payment| payment.from == from);
            require(
                paid(from).filter(|payment| payment.to == to).eq(arrived),
                "payments did not arrive once each, in order",
            )?;
        }
    }
    Ok(ids.len())
}

#[test]
fn money_is_conserved_every_payment_is_there_once_and_nothing_seen_is_lost() {
    let seeds =
        std::env::var("QB_CRASH_SEEDS").map_or(size(25, 200), |seeds| seeds.parse().unwrap());
    let payments: usize = (0..seeds)
        .map(|seed| run(seed, &Store::memory(), false).unwrap())
        .sum();
    println!("{seeds} seeds, {payments} payments");
    assert!(payments as u64 > 20 * seeds);
}

/// With this seed, one commit puts an event behind another and lets it go on, while its entity is reading.
#[test]
fn an_event_that_is_delayed_and_made_due_by_one_commit_is_handled() {
    run(2101, &Store::memory(), false).unwrap();
}

#[test]
fn the_same_holds_on_every_store() {
    for seed in 0..size(1, 10) {
        on_every_store(|store| _ = run(seed, store, false).unwrap());
    }
}

#[test]
fn a_crash_drops_an_ask_whose_reply_was_held_back() {
    let store = Store::memory();
    let mut bank = Bank {
        store: &store,
        rng: Rng::with_seed(0),
        seen: Log::default(),
        leaks: false,
    };
    let (sim, accounts, auditor) = bank.open(0);
    sim.fail_commits(1.0);
    let payment = Payment {
        id: 0,
        from: 0,
        to: 1,
        amount: 1,
    };
    let token = Arc::new(());
    let in_ask = token.clone();
    accounts.get(0).pay(payment).send_to(auditor, move |reply| {
        drop(in_ask);
        reply.unwrap()
    });
    sim.advance(ms(100));
    assert_eq!(Arc::strong_count(&token), 2);
    sim.crash();
    // An ask that stayed would keep its engine's cores, of which a process has a limited number.
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn one_seed_gives_one_run() {
    let books = || {
        let store = Store::memory();
        let mut bank = Bank {
            store: &store,
            rng: Rng::with_seed(7),
            seen: Log::default(),
            leaks: false,
        };
        (0..4).for_each(|life| bank.live_and_crash(life));
        bank.final_books()
            .into_iter()
            .map(|book| book.entries)
            .collect::<Vec<_>>()
    };
    assert_eq!(books(), books());
}

#[test]
fn the_check_fails_when_output_is_not_held_back() {
    let failures: Vec<_> = (0..20)
        .filter_map(|seed| run(seed, &Store::memory(), true).err())
        .collect();
    assert!(
        failures.len() >= 10
            && failures
                .iter()
                .all(|why| why.ends_with("output showed state that was lost")),
        "{failures:?}"
    );
}
