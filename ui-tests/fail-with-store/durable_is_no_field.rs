use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = balance)]
impl Account {}

fn main() {}
