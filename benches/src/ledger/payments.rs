//! The payments of a run, and the balances that they must leave.

use std::time::Duration;

/// So much that no payment is declined.
pub const OPENING: u64 = 1_000_000_000;
pub const IN_FLIGHT: usize = 1_000;
pub const ENTITIES: &str = "accounts";

#[derive(Clone, Copy)]
pub struct Payment {
    pub from: usize,
    pub to: usize,
    pub amount: u64,
}

pub struct Payments {
    pub accounts: usize,
    pub list: Vec<Payment>,
}

impl Payments {
    pub fn new(accounts: usize, count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let payment = |_| Payment {
            from: random.usize(..accounts),
            to: random.usize(..accounts),
            amount: random.u64(1..=100),
        };
        let list = (0..count).map(payment).collect();
        Self { accounts, list }
    }

    pub fn final_balances(&self) -> Vec<u64> {
        let mut balances = vec![OPENING; self.accounts];
        for payment in &self.list {
            balances[payment.from] -= payment.amount;
            balances[payment.to] += payment.amount;
        }
        balances
    }

    pub fn per_second(&self, elapsed: Duration) -> f64 {
        self.list.len() as f64 / elapsed.as_secs_f64()
    }
}
