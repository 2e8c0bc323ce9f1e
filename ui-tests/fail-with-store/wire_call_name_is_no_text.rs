use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire = get)]
    fn balance(&self) -> u64 {
        self.balance
    }
}

fn main() {}
