use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call(wire)]
    fn total(&self) -> impl Ask<Reply = u64> {
        if self.total > 0 { ask::ready(self.total) } else { ask::blocking(|| 0) }
    }
}

fn main() {}
