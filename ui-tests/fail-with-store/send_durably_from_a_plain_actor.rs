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
    #[on]
    fn credit(&mut self, Credit(amount): Credit) {
        self.balance += amount;
    }
}

#[actor]
struct Teller;

#[actor]
impl Teller {
    #[call]
    fn start(&self, to: actors::Entity<Account>, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.send_durably(&to, Credit(1));
    }
}

fn main() {}
