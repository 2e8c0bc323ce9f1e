use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, _: Add, _ctx: Ctx<Self>) {}
}

fn _client(counter: Addr<Counter>) {
    counter.send(Add(1));
}

fn main() {}
