use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[call]
    fn add(&self, n: std::rc::Rc<u64>) -> u64 {
        self.0 + *n
    }
}

fn _client(counter: Addr<Counter>) {
    let _ = counter.add(1.into()).wait();
}

fn main() {}
