use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[index]
    fn total(&mut self) -> Option<u64> {
        Some(self.total)
    }
}

fn main() {}
