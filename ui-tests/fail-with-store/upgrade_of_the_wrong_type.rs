use actors::prelude::*;

fn upgrade(old: u32) -> u64 {
    old.into()
}

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance, version = 2, upgrade = upgrade)]
impl Account {}

fn main() {}
