use qb_runtime::prelude::*;

#[actor]
struct Greeter<'a>(&'a str);

fn main() {}
