use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, add: ) {}

    #[on]
    fn get(&self, _: Get) -> u64 {
        self.0
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Get).wait();
}

fn main() {}
