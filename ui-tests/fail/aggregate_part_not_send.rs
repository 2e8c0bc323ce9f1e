use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile {
    name: std::rc::Rc<str>,
}

fn main() {}
