use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[index]
    fn total(&self) -> Option<f64> {
        Some(self.total as f64)
    }
}

fn main() {}
