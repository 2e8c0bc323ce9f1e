use actors::prelude::*;

#[actor]
struct Order {
    total: u64,
}

#[actor(durable = self.total)]
impl Order {
    #[call(wire)]
    fn add(&mut self, more: u64) {
        self.total += more;
    }

    #[call]
    fn pass(&mut self, to: actors::Entity<Self>, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.send_durably(&to, to.add(1));
    }
}

fn main() {}
