use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor]
impl Order {
    #[call(watch)]
    fn total(&self) -> u64 {
        self.total
    }
}

fn main() {}
