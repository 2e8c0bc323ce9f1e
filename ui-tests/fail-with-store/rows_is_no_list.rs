use qb_runtime::prelude::*;

#[actor]
struct Order {
    total: u64,
    lines: qb_runtime::store::Log<u8>,
}

#[actor(durable = self.total, rows = self.lines)]
impl Order {

}

fn main() {}
