use qb_runtime::prelude::*;

#[event]
struct Add(u64);

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_unhandled]
    fn other(&mut self, _: Add) {}
}

fn main() {}
