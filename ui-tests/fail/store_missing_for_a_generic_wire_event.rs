use qb_runtime::prelude::*;

#[event(wire = "put")]
struct Put<T>(T);

fn main() {}
