use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get) -> u64 {
        self.0
    }
}

fn _total(counter: Addr<Counter>) -> impl Ask<Reply = String> {
    counter.ask(Get)
}

fn main() {}
