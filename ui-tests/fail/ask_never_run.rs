#![deny(unused_must_use)]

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

fn _client(counter: Addr<Counter>) {
    counter.ask(Get);
}

fn main() {}
