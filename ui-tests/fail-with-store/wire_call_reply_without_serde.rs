use actors::prelude::*;

struct Money(u64);

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire)]
    fn balance(&self) -> Money {
        Money(self.balance)
    }
}

fn main() {}
