use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn reset(&mut self) {
        self.0 = 0;
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.reset().wait();
}

fn main() {}
