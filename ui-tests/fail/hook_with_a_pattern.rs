use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_tick(1)]
    fn tick(&mut self) {}
}

fn main() {}
