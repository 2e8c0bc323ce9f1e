use actors::prelude::*;

fn upgrade(_: u32, old: serde_json::Value) -> Result<serde_json::Value, actors::BoxError> {
    Ok(old)
}

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance, upgrade = upgrade)]
impl Account {}

fn main() {}
