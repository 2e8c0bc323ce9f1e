use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile {
    name: String,
    age: u8,
}

fn _profile() -> impl Ask<Reply = Profile> {
    Profile::gather().name(ask::ready(String::new()))
}

fn main() {}
