use qb_runtime::prelude::*;

#[actor]
trait Counter {}

fn main() {}
