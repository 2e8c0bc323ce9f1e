use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
    lines: actors::store::Log<u8>,
}

#[actor(rows = [self.lines])]
impl Order {

}

fn main() {}
