use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire)]
    fn settle(&mut self) -> impl Ask<Reply = ()> {
        ask::sleep(std::time::Duration::from_secs(1))
    }

    #[call]
    fn start(&self, to: actors::Entity<Account>, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.send_durably(&to, AccountSettle {});
    }
}

fn main() {}
