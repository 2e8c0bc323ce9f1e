use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, add: &Add) {
        self.0 += add.0;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.send(Add(1));
}

fn main() {}
