use actors::prelude::*;

#[event(wire = "credit")]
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

    #[call]
    fn start(&self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.remind("interest", std::time::Duration::ZERO, Credit(1));
    }
}

fn main() {}
