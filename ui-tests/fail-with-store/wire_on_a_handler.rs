use actors::prelude::*;
use serde::{Deserialize, Serialize};

#[event(wire = "credit")]
#[derive(Serialize, Deserialize)]
struct Credit(u64);

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[on(wire)]
    fn credit(&mut self, Credit(amount): Credit) {
        self.balance += amount;
    }
}

fn main() {}
