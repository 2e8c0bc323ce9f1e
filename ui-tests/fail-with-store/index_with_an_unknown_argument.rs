use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[index(unique)]
    fn total(&self) -> Option<u64> {
        Some(self.total)
    }
}

fn main() {}
