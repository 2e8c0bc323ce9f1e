use std::cell::Cell;

use actors::prelude::*;

#[actor]
struct Tickets {
    next: Cell<u64>,
}

#[actor(durable = self.next)]
impl Tickets {
    #[call]
    fn draw(&self) -> u64 {
        self.next.replace(self.next.get() + 1)
    }
}

fn main() {}
