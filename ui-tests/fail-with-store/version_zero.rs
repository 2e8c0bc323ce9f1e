use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance, version = 0)]
impl Account {}

fn main() {}
