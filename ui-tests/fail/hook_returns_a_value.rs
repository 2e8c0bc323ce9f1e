use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on_start]
    fn start(&mut self) -> bool {
        true
    }
}

fn main() {}
