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
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.ask(Add(1)).wait();
}

fn main() {}
