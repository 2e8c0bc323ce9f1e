use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    fn add(&mut self, _: Addd) {}
}

fn main() {}
