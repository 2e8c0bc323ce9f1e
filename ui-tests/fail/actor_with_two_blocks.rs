use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[event(reply = u64)]
struct Get;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, Add(n): Add) {
        self.0 += n;
    }
}

#[actor]
impl Counter {
    #[on]
    fn get(&self, _: Get) -> u64 {
        self.0
    }
}

fn main() {}
