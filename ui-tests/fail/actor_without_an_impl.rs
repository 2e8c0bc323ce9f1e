use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

fn main() {}
