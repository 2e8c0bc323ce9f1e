use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self)]
impl Account {}

fn main() {}
