use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balanse)]
impl Account {}

fn main() {}
