use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call(wire)]
    fn total(&self) -> Result<u64, actors::AskError> {
        Ok(self.total)
    }
}

fn main() {}
