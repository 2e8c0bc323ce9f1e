use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn calls(&self) -> u64 {
        self.0
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.calls().wait();
}

fn main() {}
