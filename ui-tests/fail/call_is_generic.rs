use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add<N: Into<u64>>(&mut self, n: N) {
        self.0 += n.into();
    }
}

fn _client(counter: Addr<Counter>) {
    counter.add(1u8);
}

fn main() {}
