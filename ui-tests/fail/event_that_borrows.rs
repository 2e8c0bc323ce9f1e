use qb_runtime::prelude::*;

#[event]
struct Greet<'a>(&'a str);

fn main() {}
