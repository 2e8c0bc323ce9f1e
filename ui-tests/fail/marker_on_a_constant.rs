use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor]
impl Counter {
    #[on]
    const LIMIT: u64 = 10;
}

fn main() {}
