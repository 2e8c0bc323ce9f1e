use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total, version = 2, upgrade = |_, state| Ok(state), downgrade = |_, state| Ok(state), write_version = 2)]
impl Order {

}

fn main() {}
