use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile {
    name: String,
    age: u8,
}

fn main() {
    let _ = Profile::gather().name(ask::ready(String::new())).wait();
}
