use qb_runtime::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance, version = 2)]
impl Account {
    #[call]
    fn balance(&self) -> u64 {
        self.balance
    }
}

fn main() {}
