use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn zero() -> u64 {
        0
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.zero().wait();
}

fn main() {}
