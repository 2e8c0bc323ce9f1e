use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile(String, u8);

fn main() {}
