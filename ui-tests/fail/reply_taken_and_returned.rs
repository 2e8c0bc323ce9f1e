use qb_runtime::prelude::*;

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get, _reply: Reply<u64>) -> u64 {
        self.0
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Get).wait();
}

fn main() {}
