use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_start]
    fn start(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        ctx.stop();
    }
}

fn main() {}
