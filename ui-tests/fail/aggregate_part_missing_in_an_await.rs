use qb_runtime::prelude::*;

#[actor(aggregate)]
struct Profile {
    name: String,
    age: u8,
}

async fn _profile() {
    let _ = Profile::gather().name(ask::ready(String::new())).await;
}

fn main() {}
