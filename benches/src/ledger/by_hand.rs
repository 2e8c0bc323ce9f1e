//! The ledger with no actors: one connection that writes to qb's own tables, with the balances in memory.

use std::time::{Duration, Instant};

use anyhow::Result;
use qb_runtime::Store;

use super::payments::{IN_FLIGHT, OPENING, Payment, Payments};

/// One transaction.
#[derive(Default)]
pub struct Writes {
    pub revision: i64,
    /// Each account at most once, with its balance.
    pub states: Vec<(usize, u64)>,
    /// Credits by their ids.
    pub stored: Vec<(i64, Payment)>,
    pub handled: Vec<(i64, Payment)>,
}

/// A new, empty database with qb's tables.
pub trait Database {
    fn store(&self) -> Result<Store>;

    /// Its path or its URL.
    fn location(&self) -> String;

    /// It is on disk when this returns.
    fn commit(&mut self, writes: &Writes) -> Result<()>;

    /// In the order of their keys as numbers.
    fn balances(&mut self) -> Result<Vec<u64>>;

    fn stored_events(&mut self) -> Result<i64>;
}

struct Ledger<'a> {
    database: &'a mut dyn Database,
    balances: Vec<u64>,
    changed: Vec<usize>,
    writes: Writes,
}

impl<'a> Ledger<'a> {
    fn open(database: &'a mut dyn Database, accounts: usize) -> Result<Self> {
        let mut ledger = Self {
            database,
            balances: vec![OPENING; accounts],
            changed: (0..accounts).collect(),
            writes: Writes::default(),
        };
        ledger.commit()?;
        Ok(ledger)
    }

    fn charge(&mut self, payment: Payment) {
        self.balances[payment.from] -= payment.amount;
        self.changed.push(payment.from);
    }

    fn credit(&mut self, payment: Payment) {
        self.balances[payment.to] += payment.amount;
        self.changed.push(payment.to);
    }

    fn commit(&mut self) -> Result<()> {
        self.changed.sort_unstable();
        self.changed.dedup();
        let states = self.changed.drain(..).map(|key| (key, self.balances[key]));
        self.writes.states = states.collect();
        self.writes.revision += 1;
        self.database.commit(&self.writes)
    }
}

/// Both balances change in one transaction, so no event is stored.
pub fn one_by_one(database: &mut dyn Database, payments: &Payments) -> Result<Duration> {
    let mut ledger = Ledger::open(database, payments.accounts)?;
    let started = Instant::now();
    for &payment in &payments.list {
        ledger.charge(payment);
        ledger.credit(payment);
        ledger.commit()?;
    }
    Ok(started.elapsed())
}

/// The writes that qb makes: a transaction stores the credits of all payments in flight, and handles those of the last.
pub fn batched(database: &mut dyn Database, payments: &Payments) -> Result<Duration> {
    let mut ledger = Ledger::open(database, payments.accounts)?;
    let (started, mut ids) = (Instant::now(), 1..);
    for batch in payments.list.chunks(IN_FLIGHT).chain([&[][..]]) {
        let handled = std::mem::take(&mut ledger.writes.stored);
        for &(_, payment) in &handled {
            ledger.credit(payment);
        }
        ledger.writes.handled = handled;
        for (&payment, id) in batch.iter().zip(&mut ids) {
            ledger.charge(payment);
            ledger.writes.stored.push((id, payment));
        }
        ledger.commit()?;
    }
    Ok(started.elapsed())
}
