use qb_runtime::prelude::*;

#[event(reply: u64)]
struct Get;

fn main() {}
