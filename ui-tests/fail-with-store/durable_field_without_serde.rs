use actors::prelude::*;

struct Money(u64);

#[actor]
struct Account {
    balance: Money,
}

#[actor(durable = self.balance)]
impl Account {}

fn main() {}
