use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_start]
    fn load(&mut self) {}

    #[on_start]
    fn announce(&mut self) {}
}

fn main() {}
