use actors::prelude::*;

struct Money(u64);

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire)]
    fn add(&mut self, amount: Money) {
        self.balance += amount.0;
    }
}

fn main() {}
