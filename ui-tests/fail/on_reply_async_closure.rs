use qb_runtime::prelude::*;

#[actor]
struct Cache(u64);

#[actor]
impl Cache {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        ask::ready(7).on_reply(ctx, async |cache, result, _| cache.0 = result.unwrap());
    }
}

fn main() {}
