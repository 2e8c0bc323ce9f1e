use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add_1(&mut self) {
        self.0 += 1;
    }

    #[call]
    fn add1(&mut self) {
        self.0 += 1;
    }
}

fn _client(counter: Addr<Counter>) {
    counter.add_1();
    counter.add1();
}

fn main() {}
