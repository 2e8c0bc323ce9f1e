use qb_runtime::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor]
impl Account {
    #[call(wire)]
    fn balance(&self) -> u64 {
        self.balance
    }
}

fn main() {}
