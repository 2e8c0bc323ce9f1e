use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call(wire, watch)]
    fn plus(&self, more: u64) -> u64 {
        self.total + more
    }
}

fn main() {}
