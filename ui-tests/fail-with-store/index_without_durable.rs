use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor]
impl Order {
    #[index]
    fn total(&self) -> Option<u64> {
        Some(self.total)
    }
}

fn main() {}
