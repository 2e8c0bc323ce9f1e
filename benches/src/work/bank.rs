//! Bank: a teller on core 0 sends every transfer to its source account. The source asks the
//! destination for a credit, and passes the receipt on to the teller.

use fastrand::Rng;

pub const ACCOUNTS: usize = 1_000;

pub struct Transfer {
    pub to: usize,
    pub amount: u64,
}

/// The source account and the transfer with this number. Money only moves to a higher index, so
/// accounts that await one another cannot form a cycle.
#[inline]
pub fn transfer(number: u64) -> (usize, Transfer) {
    let mut rng = Rng::with_seed(number);
    let from = rng.usize(..ACCOUNTS * 4 / 5);
    (
        from,
        Transfer {
            to: rng.usize(from + 1..ACCOUNTS),
            amount: rng.u64(1..1_000),
        },
    )
}

pub struct Ledger {
    index: u64,
    balance: u64,
}

impl Ledger {
    pub fn new(index: usize) -> Self {
        Self {
            index: index as u64,
            balance: u64::MAX / 2,
        }
    }

    #[inline]
    pub fn debit(&mut self, amount: u64) {
        self.balance -= amount;
    }

    /// Gives a receipt that depends on the account, so a misdirected credit spoils the sum.
    #[inline]
    pub fn credit(&mut self, amount: u64) -> u64 {
        self.balance += amount;
        amount + self.index
    }
}

pub fn expected_sum(transfers: u64) -> u64 {
    (1..=transfers)
        .map(transfer)
        .map(|(_, Transfer { to, amount })| amount + to as u64)
        .sum()
}
