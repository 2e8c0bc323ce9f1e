use qb_runtime::prelude::*;

#[event(reply = std::rc::Rc<u64>)]
struct Get;

fn main() {}
