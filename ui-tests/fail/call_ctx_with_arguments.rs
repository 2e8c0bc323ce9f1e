use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn close(&mut self, #[ctx(mut)] ctx: &mut Ctx<Self>) {
        ctx.stop();
    }
}

fn _client(counter: Addr<Counter>) {
    counter.close();
}

fn main() {}
