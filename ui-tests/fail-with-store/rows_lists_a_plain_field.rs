use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
    lines: Vec<u8>,
}

#[actor(durable = self.total, rows = [self.lines])]
impl Order {

}

fn main() {}
