use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance, version = "2")]
impl Account {}

fn main() {}
