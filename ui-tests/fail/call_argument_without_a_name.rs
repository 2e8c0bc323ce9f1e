use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add(&mut self, (a, b): (u64, u64)) {
        self.0 += a + b;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.add((1, 2));
}

fn main() {}
