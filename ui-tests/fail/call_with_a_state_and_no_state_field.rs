use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call(1..)]
    fn add(&mut self, n: u64) {
        self.0 += n;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.add(1);
}

fn main() {}
