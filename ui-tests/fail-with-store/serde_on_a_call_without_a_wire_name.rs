use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call]
    fn add(&mut self, #[serde(default)] more: u64) {
        self.total += more;
    }
}

fn main() {}
