use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[index]
    fn total(&self) -> u64 {
        self.total
    }
}

fn main() {}
