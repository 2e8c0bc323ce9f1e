use actors::prelude::*;

#[actor(durable = self.balance)]
struct Account {
    balance: u64,
}

#[actor]
impl Account {}

fn main() {}
