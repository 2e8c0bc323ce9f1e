use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }

    #[on]
    fn add_again(&mut self, _: Add) {}
}

fn _client(counter: Addr<Counter>) {
    counter.send(Add(1));
}

fn main() {}
