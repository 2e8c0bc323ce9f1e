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
    fn start(&self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.remind("interest", std::time::Duration::ZERO, Credit(1));
    }
}

fn main() {}
