use qb_runtime::prelude::*;

#[event]
fn add() {}

fn main() {}
