use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call(watch)]
    fn total(&mut self) -> u64 {
        self.total
    }
}

fn main() {}
