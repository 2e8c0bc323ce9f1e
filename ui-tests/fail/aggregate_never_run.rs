#![deny(unused_must_use)]

use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile {
    name: String,
    age: u8,
}

fn main() {
    Profile::gather()
        .name(ask::ready(String::new()))
        .age(ask::ready(30));
}
