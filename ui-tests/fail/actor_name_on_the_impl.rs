use qb_runtime::prelude::*;

#[actor]
struct Counter(u64);

#[actor(name = "counter")]
impl Counter {}

fn main() {}
