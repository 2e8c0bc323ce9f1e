use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn stop(&mut self) {
        self.0 = 0;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.stop();
}

fn main() {}
