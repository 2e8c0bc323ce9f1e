use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(version = 2)]
impl Account {}

fn main() {}
