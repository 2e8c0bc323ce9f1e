//! Clients that pay and read, and note all that they are told.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use qb_runtime::AskError;
use qb_runtime::prelude::*;

use crate::account::{AccountCalls, Reading};
use crate::nats_fixture::SetOnDrop;
use crate::rig::Accounts;
use crate::support::eventually;

const ACCOUNTS: usize = 36;
const PAYERS: usize = 6;
const READERS: usize = 3;
/// Leaves the hosts some CPU.
const THINKING_TIME: Duration = Duration::from_millis(10);

pub struct Paid {
    pub id: u64,
    pub account: usize,
    pub outcome: Result<usize, AskError>,
}

pub struct Read {
    pub account: usize,
    /// How many of the account's payments were known to be made before the read began.
    pub acknowledged: usize,
    pub outcome: Result<Reading, AskError>,
}

pub struct Load {
    pub keys: Vec<String>,
    pub payments: Mutex<Vec<Paid>>,
    pub reads: Mutex<Vec<Read>>,
    pub only_reads: AtomicBool,
    acknowledged: Vec<AtomicUsize>,
    answered_payments: AtomicU64,
    next_id: AtomicU64,
}

impl Load {
    /// Runs while `script` does, on accounts of its own. A client gives an ask up after at most `patience`.
    pub fn run(
        seed: u64,
        clients: &[&Accounts],
        patience: Duration,
        script: impl FnOnce(&Self),
    ) -> Self {
        let load = Self {
            keys: (0..ACCOUNTS)
                .map(|account| format!("{seed}-{account}"))
                .collect(),
            payments: Mutex::default(),
            reads: Mutex::default(),
            only_reads: AtomicBool::new(false),
            acknowledged: (0..ACCOUNTS).map(|_| AtomicUsize::new(0)).collect(),
            answered_payments: AtomicU64::new(0),
            next_id: AtomicU64::new(0),
        };
        let (is_over, mut rng) = (AtomicBool::new(false), fastrand::Rng::with_seed(seed));
        thread::scope(|scope| {
            let _end = SetOnDrop(&is_over);
            for number in 0..PAYERS + READERS {
                let (load, is_over, mut rng) = (&load, &is_over, rng.fork());
                let accounts = clients[number % clients.len()];
                scope.spawn(move || {
                    while !is_over.load(SeqCst) {
                        let patience = patience / rng.u32(1..=4);
                        if number < PAYERS && !load.only_reads.load(SeqCst) {
                            load.pay(
                                accounts,
                                rng.usize(..ACCOUNTS),
                                rng.usize(..ACCOUNTS),
                                patience,
                            );
                        } else {
                            load.read(accounts, rng.usize(..ACCOUNTS), patience / 8);
                        }
                        thread::sleep(THINKING_TIME);
                    }
                });
            }
            script(&load);
        });
        load
    }

    fn pay(&self, accounts: &Accounts, account: usize, to: usize, patience: Duration) {
        let id = self.next_id.fetch_add(1, SeqCst);
        let outcome = accounts
            .get(&self.keys[account])
            .pay(id, self.keys[to].clone())
            .timeout(patience)
            .wait();
        if let Ok(count) = outcome {
            self.acknowledged[account].fetch_max(count, SeqCst);
            self.answered_payments.fetch_add(1, SeqCst);
        }
        self.payments.lock().push(Paid {
            id,
            account,
            outcome,
        });
    }

    fn read(&self, accounts: &Accounts, account: usize, patience: Duration) {
        let acknowledged = self.acknowledged[account].load(SeqCst);
        let outcome = accounts
            .get(&self.keys[account])
            .read()
            .timeout(patience)
            .wait();
        self.reads.lock().push(Read {
            account,
            acknowledged,
            outcome,
        });
    }

    #[track_caller]
    pub fn await_payments(&self, count: u64) {
        let goal = self.answered_payments.load(SeqCst) + count;
        eventually("payments are answered", || {
            self.answered_payments.load(SeqCst) >= goal
        });
    }

    pub fn errors(&self) -> Vec<AskError> {
        let (payments, reads) = (self.payments.lock(), self.reads.lock());
        let of_payments = payments
            .iter()
            .filter_map(|paid| paid.outcome.as_ref().err());
        of_payments
            .chain(reads.iter().filter_map(|read| read.outcome.as_ref().err()))
            .cloned()
            .collect()
    }
}
