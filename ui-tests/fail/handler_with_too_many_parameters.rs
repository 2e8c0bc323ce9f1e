use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get, _: Reply<u64>, _: &mut Ctx<Self>, _times: u64) {}
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Get).wait();
}

fn main() {}
