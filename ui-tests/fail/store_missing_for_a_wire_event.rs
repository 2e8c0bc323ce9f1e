use qb_runtime::prelude::*;

#[event(wire = "credit")]
struct Credit(u64);

fn main() {}
