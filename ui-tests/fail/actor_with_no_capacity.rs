use qb_runtime::prelude::*;

#[actor(capacity = 0)]
struct Counter(u64);

#[actor]
impl Counter {}

fn main() {}
