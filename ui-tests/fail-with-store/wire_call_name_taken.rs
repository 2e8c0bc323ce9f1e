use actors::prelude::*;

#[actor]
struct Account {
    balance: u64,
}

#[actor(durable = self.balance)]
impl Account {
    #[call(wire)]
    fn balance(&self) -> u64 {
        self.balance
    }

    #[call(wire = "balance")]
    fn half(&self) -> u64 {
        self.balance / 2
    }
}

fn main() {}
