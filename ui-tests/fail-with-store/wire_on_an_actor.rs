use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(wire = "account")]
impl Account {}

fn main() {}
