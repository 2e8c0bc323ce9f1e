use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Parts {
    sum: u64,
}

#[actor]
struct Cache(u64);

#[actor]
impl Cache {
    #[on_start]
    fn start(&mut self, ctx: &mut Ctx<Self>) {
        let parts = Parts::gather().sum(ask::ready(7));
        parts.on_reply(ctx, |cache, parts, _| async move { cache.0 = parts.unwrap().sum });
    }
}

fn main() {}
