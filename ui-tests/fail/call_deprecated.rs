#![deny(deprecated)]

use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    #[deprecated = "spawn another"]
    fn reset(&mut self) {
        self.0 = 0;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.reset();
}

fn main() {}
