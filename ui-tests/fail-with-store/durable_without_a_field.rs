use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable)]
impl Account {}

fn main() {}
