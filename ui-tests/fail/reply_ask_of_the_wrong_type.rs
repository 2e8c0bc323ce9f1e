use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get, _: &mut Ctx<Self>) -> impl Ask<Reply = String> {
        ask::ready(String::new())
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Get).wait();
}

fn main() {}
