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
    #[call]
    fn clear(&mut self) {
        self.balance = 0;
    }

    #[call]
    fn start(&self, to: actors::Entity<Account>, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.send_durably(&to, Credit(1));
    }
}

fn main() {}
